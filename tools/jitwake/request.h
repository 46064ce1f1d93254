/* What can be asked of a running .NET or HotSpot. Each returns 0 or a negative errno, which is
 * -ETIMEDOUT if the request went out and may yet be carried out. */
#pragma once

#include <stdatomic.h>

#include "base/msg.h"
#include "jitproc/inspect.h"

/* A runtime that does not answer costs this much. */
#define WARD_PATIENCE (1500 * NS_PER_MS)

/* How long to wait for an answer: until the deadline, or until the flag (if any) is set and the
 * request has had WARD_PATIENCE. */
struct patience {
    u64 deadline;
    const atomic_bool *stop;
};

/* The values are the runtime's. */
enum dotnet_logs {
    DOTNET_NO_LOGS,
    DOTNET_BOTH_LOGS,
    DOTNET_DUMP_ONLY,
};

int request_dotnet_logs(const struct jit_process *process, enum dotnet_logs logs,
                        const struct patience *patience, struct error *err);
/* Starts the JVM's attach listener if it has none. `folder` is its /tmp. */
int request_java_listener(const struct jit_process *process, int folder,
                          const struct patience *patience, struct error *err);
/* Has it write its perf map anew. */
int request_java_map(const struct jit_process *process, int folder, const struct patience *patience,
                     struct error *err);
