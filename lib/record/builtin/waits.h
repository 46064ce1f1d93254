/* Samples that stand for waits: EVENT_BLOCKED and EVENT_RUNNABLE of perfio/record.h. */
#pragma once

#include "stream/sample.h"

/* Room for a chain and a snapshot of this machine's registers and stack. */
struct perf_event_attr waits_attr(void);

/* A stack is kept as a sample of that attr, and written once for each wait or slice of one. This
 * appends such a sample to `out` with another id, time and period. */
void waits_put(struct buf *out, const struct buf *stack, u64 id, u64 begin, u64 length);

/* A wait is written in slices while it lasts, so that a recording that is killed still has it.
 * They are a second long, or longer if that many bytes of stacks would flood the pipe. */
u64 waits_slice(size_t stack_bytes);
