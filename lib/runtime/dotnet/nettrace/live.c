#include "runtime/dotnet/nettrace/live.h"

#include <errno.h>

enum {
    PENDING_MAX = 1 << 20, /* a runtime's blocks have 100 KiB */
    DESCRIBED_MAX = 256 << 10,
    THREADS_MAX = 8192,
};

/* The runtime's ticks are our nanoseconds, unless it is in a time namespace of its own. */
static u64 start_on_our_clock(const struct live_trace *trace)
{
    u64 ticks = trace->events.start_ticks;
    bool same = trace->events.ticks_per_second == NS_PER_SECOND && ticks >= trace->asked_at &&
                ticks <= monotonic_ns();
    return same ? ticks : trace->asked_at + (trace->started_by - trace->asked_at) / 2;
}

int live_trace_next(struct live_trace *trace, struct block *block, u64 *lost, struct error *err)
{
    struct events *events = &trace->events;
    int status = blocks_next(&trace->blocks, block, err);
    if (status == 0 && trace->blocks.pending.size - trace->blocks.start > PENDING_MAX)
        return fail(err, EBADMSG, "it has a block of more than %d bytes", PENDING_MAX);
    if (status <= 0)
        return status;
    trace->described += block->kind == BLOCK_METADATA ? block->size : 0;
    if (trace->described > DESCRIBED_MAX)
        return fail(err, EBADMSG, "it describes too many kinds of event");
    u64 lost_before = events->lost;
    if ((status = events_decode(events, block, err)) < 0)
        return status;
    /* Once threads are forgotten, their next events would look like losses. */
    if (events->sequences.count > THREADS_MAX) {
        map_free(&events->sequences);
        trace->forgets_threads = true;
    }
    *lost += trace->forgets_threads ? 0 : events->lost - lost_before;
    if (block->kind == BLOCK_TRACE)
        trace->start = start_on_our_clock(trace);
    return 1;
}

void live_trace_free(struct live_trace *trace)
{
    blocks_free(&trace->blocks);
    events_free(&trace->events);
}
