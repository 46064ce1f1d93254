/* What the files behind .NET's row of the table share. */
#pragma once

#include "runtime/process/inspect.h"

extern const struct runtime runtime_dotnet;
extern const struct runtime_side_maps dotnet_crossgen_maps;
extern const struct runtime_waker dotnet_waker;

bool dotnet_prepare_launch(const struct launch *launch);
void dotnet_inspect(struct jit_process *process, struct inspection *inspection);
int dotnet_sample_allocations(const struct jit_process *process, const struct allocation_sink *sink,
                              struct error *err);
