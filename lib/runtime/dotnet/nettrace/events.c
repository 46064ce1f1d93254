#include "runtime/dotnet/nettrace/events.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/dotnet/nettrace/types.h"

enum {
    BLOCK_FLAG_COMPRESSED = 1,
    GUID_SIZE = 16,
};

/* Which fields a compressed header has. The others repeat the last event's. */
enum {
    HAS_TYPE = 1 << 0,
    HAS_SEQUENCE = 1 << 1,
    HAS_THREAD = 1 << 2,
    HAS_STACK = 1 << 3,
    HAS_ACTIVITY = 1 << 4,
    HAS_RELATED_ACTIVITY = 1 << 5,
    HAS_SIZE = 1 << 7,
};

struct event_header {
    u32 type;
    u32 sequence;
    u64 writer; /* the thread that the sequence belongs to */
    u64 thread;
    u64 ticks;
    u32 stack;
    u32 size;
};

static bool take_trace(struct events *events, struct cursor in)
{
    struct tm date = {.tm_year = cursor_u16(&in) - 1900};
    date.tm_mon = cursor_u16(&in) - 1;
    date.tm_wday = cursor_u16(&in);
    date.tm_mday = cursor_u16(&in);
    date.tm_hour = cursor_u16(&in);
    date.tm_min = cursor_u16(&in);
    date.tm_sec = cursor_u16(&in);
    events->wall_time = (u64)timegm(&date) * NS_PER_SECOND + cursor_u16(&in) * NS_PER_MS;
    events->start_ticks = cursor_u64(&in);
    events->ticks_per_second = cursor_u64(&in);
    events->pointer_size = cursor_u32(&in);
    events->pid = cursor_u32(&in);
    return !in.bad && events->ticks_per_second;
}

static u64 time_of(const struct events *events, u64 ticks)
{
    u64 since = ticks > events->start_ticks ? ticks - events->start_ticks : 0;
    u64 rate = MAX(events->ticks_per_second, 1);
    return since / rate * NS_PER_SECOND + since % rate * NS_PER_SECOND / rate;
}

static struct cursor take_compressed(struct cursor *in, struct event_header *header)
{
    u8 flags = cursor_u8(in);
    if (flags & HAS_TYPE)
        header->type = (u32)cursor_uleb(in);
    if (flags & HAS_SEQUENCE) {
        header->sequence += (u32)cursor_uleb(in);
        header->writer = cursor_uleb(in);
        cursor_uleb(in); /* the processor */
    }
    header->sequence += header->type != 0;
    if (flags & HAS_THREAD)
        header->thread = cursor_uleb(in);
    if (flags & HAS_STACK)
        header->stack = (u32)cursor_uleb(in);
    header->ticks += cursor_uleb(in);
    cursor_array(in, !!(flags & HAS_ACTIVITY) + !!(flags & HAS_RELATED_ACTIVITY), GUID_SIZE);
    if (flags & HAS_SIZE)
        header->size = (u32)cursor_uleb(in);
    return cursor_slice(in, header->size);
}

static struct cursor take_plain(struct cursor *in, struct event_header *header)
{
    cursor_u32(in); /* the size of it all */
    header->type = cursor_u32(in) & INT32_MAX;
    header->sequence = cursor_u32(in);
    header->thread = cursor_u64(in);
    header->writer = cursor_u64(in);
    cursor_u32(in); /* the processor */
    header->stack = cursor_u32(in);
    header->ticks = cursor_u64(in);
    cursor_array(in, 2, GUID_SIZE);
    header->size = cursor_u32(in);
    struct cursor payload = cursor_slice(in, header->size);
    cursor_take(in, MIN(-header->size % 4, cursor_left(in)));
    return payload;
}

/* A thread numbers its events from 1, kept or not. A step back is a new thread with an old id. */
static void follow_sequence(struct events *events, u64 thread, u32 sequence, u32 events_seen)
{
    struct map_slot *last = map_put(&events->sequences, thread);
    u32 gap = sequence - (u32)last->number - events_seen;
    if (gap <= INT32_MAX)
        events->lost += gap;
    if (gap <= INT32_MAX || events_seen)
        last->number = sequence;
}

static bool add_event(struct events *events, const struct event_header *header,
                      struct cursor payload)
{
    struct event event = {map_get(&events->types, header->type), header->thread,
                          time_of(events, header->ticks), payload, header->stack};
    if (!event.type)
        return false;
    follow_sequence(events, header->writer, header->sequence, 1);
    events->count++;
    events->last_time = MAX(events->last_time, event.time);
    GROW(events->batch, events->batch_capacity, events->batch_count + 1);
    events->batch[events->batch_count++] = event;
    return true;
}

static bool take_events(struct events *events, struct cursor in, bool are_types)
{
    struct cursor front = cursor_slice(&in, cursor_u16(&in) - sizeof(u16));
    bool compressed = cursor_u16(&front) & BLOCK_FLAG_COMPRESSED;
    for (struct event_header header = {0}; cursor_left(&in);) {
        struct cursor payload = (compressed ? take_compressed : take_plain)(&in, &header);
        if (in.bad ||
            !(are_types ? types_add(events, payload) : add_event(events, &header, payload)))
            return false;
    }
    return !in.bad;
}

static bool take_sequence_point(struct events *events, struct cursor in)
{
    u64 time = time_of(events, cursor_u64(&in));
    events->last_time = MAX(events->last_time, time);
    for (u32 count = cursor_u32(&in); count && !in.bad; count--) {
        u64 thread = cursor_u64(&in);
        u32 sequence = cursor_u32(&in);
        if (!in.bad)
            follow_sequence(events, thread, sequence, 0);
    }
    return !in.bad;
}

static int compare_events(const void *a, const void *b)
{
    const struct event *left = a, *right = b;
    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    return (left->payload.at > right->payload.at) - (left->payload.at < right->payload.at);
}

int events_decode(struct events *events, const struct block *block, struct error *err)
{
    bool whole = true;
    events->batch_count = 0;
    if (block->kind == BLOCK_TRACE)
        whole = take_trace(events, block->payload);
    else if (block->kind == BLOCK_METADATA || block->kind == BLOCK_EVENTS)
        whole = take_events(events, block->payload, block->kind == BLOCK_METADATA);
    else if (block->kind == BLOCK_SEQUENCE_POINT)
        whole = take_sequence_point(events, block->payload);
    if (events->batch_count)
        qsort(events->batch, events->batch_count, sizeof *events->batch, compare_events);
    return whole ? 0 : fail(err, EBADMSG, "it has a damaged block");
}

void events_free(struct events *events)
{
    types_free(events);
    map_free(&events->sequences);
    intern_free(&events->strings);
    free(events->batch);
    *events = (struct events){0};
}
