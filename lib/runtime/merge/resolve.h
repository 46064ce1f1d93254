/* The half after the stop: works out the mappings that name each sample's JIT frames. It reads
 * only the stream and the journal. */
#pragma once

#include "runtime/merge/plan.h"
#include "stream/reader.h"

/* Reads the whole stream, writes a symbol file per process to the store, and notes why any code
 * stays unnamed. The plan borrows `library`. Returns NULL on failure. */
struct jit_plan *jit_plan_make(struct reader *reader, struct jit_library *library,
                               const char *store, struct error *err);
