/* The allocation samples in a nettrace, each with its stack and the bytes that it stands for. */
#pragma once

#include "runtime/allocations/sink.h"
#include "runtime/allocations/thinner.h"
#include "runtime/dotnet/nettrace/live.h"

/* Zero but for `sink`, which is borrowed, and what `trace` needs, to begin. It owns the rest. */
struct allocation_stream {
    const struct allocation_sink *sink;
    struct live_trace trace;
    struct thinner thinner;
    u64 events_seen; /* with their frames, before any thinning; the caller may reset both */
    u64 frames_seen;
    struct map places; /* by a stack's number: where its size, and then it, lie in `stacks` */
    struct buf stacks;
    struct buf type;
};

/* Takes the whole blocks that have come. 0, or a negative errno if they make no sense. */
int allocation_stream_read(struct allocation_stream *stream, struct error *err);
void allocation_stream_free(struct allocation_stream *stream);
