#include "record/waits/delays.h"

enum {
    KEPT_BYTES_MAX = 32 << 20, /* for all threads together */
    /* Below this many parts in a hundred, the delay is not worth twice the samples. */
    LEAST_PERCENT = 2,
};

struct sleep {
    u64 begin;
    u64 length;
    u64 stack_size;
};

static bool next_sleep(struct cursor *in, struct sleep *sleep, struct buf *stack)
{
    cursor_copy(in, sleep, sizeof *sleep);
    *stack =
        (struct buf){.data = (u8 *)cursor_take(in, sleep->stack_size), .size = sleep->stack_size};
    return !in->bad;
}

/* What the sleeps would give up, if each gave `share` or all that it has. */
static u64 yield_of(const struct delays *delays, u64 share)
{
    struct cursor in = cursor_of(delays->sleeps.data, delays->sleeps.size);
    struct sleep sleep;
    struct buf stack;
    u64 total = 0;
    while (next_sleep(&in, &sleep, &stack))
        total += MIN(share, sleep.length);
    return total;
}

/* How long a wake-up waits has nothing to do with the sleep before it, so shares are equal. */
static u64 share_of(const struct delays *delays, u64 delay)
{
    if (delay * 100 < yield_of(delays, UINT64_MAX) * LEAST_PERCENT)
        return 0;
    u64 low = 0, high = delay;
    while (high - low > high / 256) {
        u64 middle = high - (high - low) / 2;
        if (yield_of(delays, middle) <= delay)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static void write_sleeps(struct delays *delays, struct relay *relay, u64 share)
{
    struct cursor in = cursor_of(delays->sleeps.data, delays->sleeps.size);
    struct sleep sleep;
    struct buf stack;
    while (next_sleep(&in, &sleep, &stack)) {
        u64 delay = MIN(share, sleep.length), asleep = sleep.length - delay;
        relay_wait(relay, &stack, ID_BLOCKED, sleep.begin, asleep);
        relay_wait(relay, &stack, ID_RUNNABLE, sleep.begin + asleep, delay);
    }
    relay->kept_bytes -= delays->sleeps.size;
    buf_free(&delays->sleeps);
    delays->count = 0;
}

void delays_add_sleep(struct delays *delays, struct relay *relay, const struct buf *stack,
                      u64 begin, u64 end)
{
    if (!delays->count++)
        delays->oldest = end;
    struct sleep sleep = {begin, end - begin, stack->size};
    buf_add(&delays->sleeps, &sleep, sizeof sleep);
    buf_add(&delays->sleeps, stack->data, stack->size);
    relay->kept_bytes += sizeof sleep + stack->size;
    if (relay->kept_bytes > KEPT_BYTES_MAX)
        delays_give_up(delays, relay);
}

void delays_settle(struct delays *delays, struct relay *relay, u64 time)
{
    if (!delays->read_at || time < delays->read_at)
        return;
    s64 delay = delays->based ? delays->balance + (s64)(delays->reading - delays->queued) : 0;
    write_sleeps(delays, relay, delay > 0 ? share_of(delays, (u64)delay) : 0);
    *delays = (struct delays){.based = true, .queued = delays->reading};
}

void delays_give_up(struct delays *delays, struct relay *relay)
{
    write_sleeps(delays, relay, 0);
    delays->based = false;
}
