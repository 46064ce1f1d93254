#include "record/locks/blame.h"

#include <stdlib.h>

enum {
    PARTS_MOST = 4,       /* that a wait is split into, each with the holder at one instant */
    HANDOVERS_MOST = 256, /* followed from one waiter to the next */
    HELD_MOST = 8192,     /* waits, past which none is kept for its release */
};

#define PATIENCE (2 * NS_PER_SECOND) /* longer than the slices of an open wait are apart */
#define RETRY_GAP (20 * NS_PER_MS)   /* between a timeout and the next try */

static int compare(u64 a, u64 b)
{
    return (a > b) - (a < b);
}

static int by_thread(const void *left, const void *right)
{
    const struct lock_event *a = left, *b = right;
    int order = compare((u32)a->who.tid, (u32)b->who.tid);
    return order ? order : compare(a->who.time, b->who.time);
}

static int by_futex(const void *left, const void *right)
{
    const struct lock_event *a = left, *b = right;
    int order = compare((u32)a->who.pid, (u32)b->who.pid);
    order = order ? order : compare(a->futex, b->futex);
    return order ? order : compare(a->who.time, b->who.time);
}

/* The place of the first that is not before `key`. */
static size_t lower_bound(const struct lock_events *events, const struct lock_event *key,
                          int (*order)(const void *, const void *))
{
    size_t low = 0;
    for (size_t high = events->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (order(&events->items[middle], key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static u64 end_of(const struct lock_event *event)
{
    return event->who.time + event->length;
}

static void put_in_order(struct blame *blame)
{
    struct lock_events *waits = &blame->waits, *releases = &blame->releases;
    if (releases->count)
        qsort(releases->items, releases->count, sizeof *releases->items, by_futex);
    if (waits->count)
        qsort(waits->items, waits->count, sizeof *waits->items, by_thread);
    for (size_t i = waits->count; i--;) {
        struct lock_event *wait = &waits->items[i], *next = wait + 1;
        wait->reach = end_of(wait) + RETRY_GAP;
        if (i + 1 < waits->count && next->who.tid == wait->who.tid && next->futex == wait->futex &&
            next->who.time <= wait->reach)
            wait->reach = next->reach;
    }
}

static const struct lock_event *next_release(const struct blame *blame,
                                             const struct lock_event *wait, u64 instant)
{
    struct lock_event key = *wait;
    key.who.time = MIN(instant, wait->woken);
    for (size_t i = lower_bound(&blame->releases, &key, by_futex); i < blame->releases.count; i++) {
        const struct lock_event *release = &blame->releases.items[i];
        if (release->who.pid != wait->who.pid || release->futex != wait->futex ||
            release->who.time > wait->reach)
            break;
        if (release->who.tid != wait->who.tid)
            return release;
    }
    return NULL;
}

static const struct lock_event *wait_at(const struct blame *blame, s32 tid, u64 instant)
{
    struct lock_event key = {.who = {.tid = tid, .time = instant + 1}};
    size_t after = lower_bound(&blame->waits, &key, by_thread);
    const struct lock_event *wait = after ? &blame->waits.items[after - 1] : NULL;
    return wait && wait->who.tid == tid && instant < end_of(wait) ? wait : NULL;
}

/* Where waiters wake one another, the thread that woke this one may have been in the queue too. */
static const struct lock_event *holder_at(const struct blame *blame, const struct lock_event *wait,
                                          u64 instant)
{
    const struct lock_event *release = next_release(blame, wait, instant);
    for (int i = 0; release && wait->own_word && i < HANDOVERS_MOST; i++) {
        wait = wait_at(blame, release->who.tid, instant);
        const struct lock_event *earlier =
            wait && wait->own_word ? next_release(blame, wait, instant) : NULL;
        if (!earlier || earlier->who.time >= release->who.time)
            break;
        release = earlier;
    }
    return release;
}

static void write_part(struct blame *blame, const struct lock_event *wait,
                       const struct lock_event *release, u64 begin, u64 end)
{
    struct buf *chain = &blame->chain;
    chain->size = 0;
    if (release) {
        buf_add(chain, release->chain.data, release->chain.size);
        buf_u64(chain, PERF_CONTEXT_USER);
    }
    buf_add(chain, wait->chain.data, wait->chain.size);
    struct sample sample = {
        .misc = wait->misc,
        .who = wait->who,
        .ip = u64_at(chain->data, 1),
        .period = end - begin,
        .chain = chain->data,
        .chain_length = chain->size / sizeof(u64),
    };
    sample.who.id = ID_BLOCKED;
    sample.who.time = begin;
    blame->out.size = 0;
    sample_encode(&blame->out, &blame->relay->wait_attr, &sample);
    writer_bytes(blame->relay->writer, blame->out.data, blame->out.size);
    blame->waited_ns += end - begin;
    blame->alone_ns += release ? 0 : end - begin;
}

static void write_wait(struct blame *blame, struct lock_event *wait)
{
    u64 instants = (wait->length - 1) / wait->step + 1, parts = MIN(instants, PARTS_MOST);
    u64 begin = wait->who.time;
    const struct lock_event *holder = NULL;
    for (u64 part = 0; part < parts; part++) {
        u64 first = instants / parts * part;
        u64 count = part + 1 < parts ? instants / parts : instants - first;
        u64 chance = (wait->who.time + part + (u32)wait->who.tid) * GOLDEN_RATIO >> 32;
        u64 from = wait->who.time + first * wait->step;
        const struct lock_event *now = holder_at(blame, wait, from + chance % count * wait->step);
        if (part && now != holder) {
            write_part(blame, wait, holder, begin, from);
            begin = from;
        }
        holder = now;
    }
    write_part(blame, wait, holder, begin, end_of(wait));
    wait->written = true;
}

/* A wait that goes on is kept until its release comes. */
static bool is_due(const struct blame *blame, const struct lock_event *wait, u64 time)
{
    return blame->waits.count > HELD_MOST || wait->reach + PATIENCE < time ||
           (end_of(wait) + PATIENCE < time && next_release(blame, wait, end_of(wait)));
}

static void forget(struct lock_events *events, u64 before)
{
    size_t kept = 0;
    for (size_t i = 0; i < events->count; i++) {
        struct lock_event *event = &events->items[i];
        if (event->written && end_of(event) < before)
            buf_free(&event->chain);
        else
            events->items[kept++] = *event;
    }
    events->count = kept;
}

void blame_add(struct blame *blame, const struct lock_event *event)
{
    struct lock_events *events = event->length ? &blame->waits : &blame->releases;
    GROW(events->items, events->capacity, events->count + 1);
    struct lock_event *added = &events->items[events->count++];
    *added = *event;
    added->written = !event->length;
    if (!added->written && !added->futex) {
        write_part(blame, added, NULL, added->who.time, end_of(added));
        buf_free(&added->chain);
        events->count--;
    }
}

void blame_advance(struct blame *blame, u64 time)
{
    if (time < blame->next_settling)
        return;
    blame->next_settling = time + PATIENCE / 4;
    put_in_order(blame);
    for (size_t i = 0; i < blame->waits.count; i++)
        if (!blame->waits.items[i].written && is_due(blame, &blame->waits.items[i], time))
            write_wait(blame, &blame->waits.items[i]);
    u64 before = time - MIN(time, 2 * PATIENCE);
    forget(&blame->waits, before);
    forget(&blame->releases, before);
}

u64 blame_oldest(const struct blame *blame)
{
    u64 oldest = UINT64_MAX;
    for (size_t i = 0; i < blame->waits.count; i++)
        if (!blame->waits.items[i].written)
            oldest = MIN(oldest, blame->waits.items[i].who.time);
    return oldest;
}

void blame_end(struct blame *blame, s32 pid)
{
    bool has_any = pid < 0;
    for (size_t i = 0; i < blame->waits.count && !has_any; i++)
        has_any = blame->waits.items[i].who.pid == pid;
    if (!has_any)
        return;
    put_in_order(blame);
    for (size_t i = 0; i < blame->waits.count; i++) {
        struct lock_event *wait = &blame->waits.items[i];
        if (!wait->written && (pid < 0 || wait->who.pid == pid))
            write_wait(blame, wait);
    }
}

static void free_events(struct lock_events *events)
{
    for (size_t i = 0; i < events->count; i++)
        buf_free(&events->items[i].chain);
    free(events->items);
}

void blame_free(struct blame *blame)
{
    free_events(&blame->waits);
    free_events(&blame->releases);
    buf_free(&blame->chain);
    buf_free(&blame->out);
}
