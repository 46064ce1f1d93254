/* The nettrace of a session that may run for days, read in bounded memory. */
#pragma once

#include "runtime/dotnet/nettrace/events.h"

/* Set the first two and zero the rest. */
struct live_trace {
    u64 asked_at; /* its start lies between these two, on our clock */
    u64 started_by;
    u64 start;
    u64 described; /* bytes of metadata so far */
    bool forgets_threads;
    struct blocks blocks;
    struct events events;
};

/* As blocks_next, and decodes the block into `events`. It adds what the runtime dropped to `lost`.
 */
int live_trace_next(struct live_trace *trace, struct block *block, u64 *lost, struct error *err);
void live_trace_free(struct live_trace *trace);
