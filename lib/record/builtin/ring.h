/* The kernel's ring buffer on one CPU, which any number of events write to. */
#pragma once

#include "base/buf.h"
#include "base/msg.h"
#include "stream/record.h"

/* Zero is closed. */
struct ring {
    int fd; /* an idle event of our own, so that the ring outlives any thread of the target */
    struct perf_event_mmap_page *control;
    const u8 *data;
    size_t size;
    u64 head;
    u64 tail;
};

/* `size` is a power of two pages. `fd` turns readable after every `wake_bytes`. Fails with -ENOMEM
 * when a smaller ring might do. */
int ring_open(struct ring *ring, int cpu, size_t size, size_t wake_bytes, struct error *err);
void ring_close(struct ring *ring);

/* Makes what has been written so far available to ring_next. */
void ring_mark(struct ring *ring);
/* The next record before the mark, with no event or time. One that wraps around is put together in
 * `scratch`. It is valid until the next call, which gives its room back to the kernel. */
bool ring_next(struct ring *ring, struct buf *scratch, struct record *record);
