#include "runtime/dotnet/nettrace/allocations.h"

#include <errno.h>
#include <math.h>

enum {
    ALLOCATION_TICK = 10,
    ALLOCATION_SAMPLED = 303,
    SAMPLED_MEAN_BYTES = 100 << 10,
    FRAMES_MAX = 100, /* the runtime takes no more */
    TYPE_NAME_MAX = 4096,
    STACKS_MAX = 16 << 20, /* it forgets them after 10 MB of events */
    STACK_COUNT_MAX = 1 << 18,
};

static bool take_stacks(struct allocation_stream *stream, struct cursor in)
{
    u32 number = cursor_u32(&in);
    for (u32 count = cursor_u32(&in); count && !in.bad; count--, number++) {
        u32 size = cursor_u32(&in);
        const void *frames = cursor_take(&in, size);
        if (in.bad || stream->stacks.size > STACKS_MAX || stream->places.count > STACK_COUNT_MAX)
            return false;
        map_put(&stream->places, number)->number = stream->stacks.size;
        buf_u32(&stream->stacks, size);
        buf_add(&stream->stacks, frames, size);
    }
    return !in.bad;
}

static u64 take_pointer(const struct allocation_stream *stream, struct cursor *in)
{
    return stream->trace.events.pointer_size == sizeof(u32) ? cursor_u32(in) : cursor_u64(in);
}

static void find_callers(const struct allocation_stream *stream, u32 number,
                         u64 callers[FRAMES_MAX], struct allocation *allocation)
{
    const struct map_slot *place = map_find(&stream->places, number);
    struct cursor in = cursor_of(stream->stacks.data, place ? stream->stacks.size : 0);
    cursor_take(&in, place ? place->number : 0);
    struct cursor frames = cursor_slice(&in, cursor_u32(&in));
    while (cursor_left(&frames) && allocation->depth < FRAMES_MAX)
        callers[allocation->depth++] = take_pointer(stream, &frames);
    allocation->callers = callers;
    allocation->is_cut = !place || allocation->depth == FRAMES_MAX;
}

/* Each byte has the same chance to be sampled, so a large object is seen more often. */
static u64 bytes_behind(u64 size)
{
    double chance = -expm1(-(double)size / SAMPLED_MEAN_BYTES);
    return chance > 0 && chance < 1 ? (u64)((double)size / chance) : size;
}

static void take_event(struct allocation_stream *stream, const struct event *event)
{
    bool is_tick = event->type->id == ALLOCATION_TICK;
    stream->events_seen++;
    if (!event->type->of_runtime || (!is_tick && event->type->id != ALLOCATION_SAMPLED))
        return;
    struct cursor in = event->payload;
    struct allocation allocation = {.time = stream->trace.start + event->time,
                                    .thread = (pid_t)(event->thread & INT32_MAX)};
    /* A tick's amount in 32 bits; the kind of heap; the instance of the runtime. */
    cursor_take(&in, (is_tick ? sizeof(u32) : 0) + sizeof(u32) + sizeof(u16));
    if (is_tick)
        allocation.bytes = cursor_u64(&in);
    take_pointer(stream, &in); /* the type's id */
    stream->type.size = 0;
    take_utf16(&in, &stream->type);
    if (!is_tick) {
        take_pointer(stream, &in); /* the object's address */
        allocation.bytes = bytes_behind(cursor_u64(&in));
    }
    const struct allocation_sink *sink = stream->sink;
    if (in.bad) {
        sink->lose(sink->context, 1);
        return;
    }
    u64 callers[FRAMES_MAX];
    find_callers(stream, event->stack, callers, &allocation);
    stream->frames_seen += allocation.depth;
    allocation.bytes =
        thinner_weigh(&stream->thinner, allocation.time, allocation.bytes, *sink->rate);
    if (!allocation.bytes)
        return;
    if (stream->type.size && stream->type.size <= TYPE_NAME_MAX)
        allocation.type = buf_cstr(&stream->type);
    sink->take(sink->context, &allocation);
}

int allocation_stream_read(struct allocation_stream *stream, struct error *err)
{
    const struct events *events = &stream->trace.events;
    struct block block;
    u64 lost = 0;
    int status;
    while ((status = live_trace_next(&stream->trace, &block, &lost, err)) > 0) {
        if (block.kind == BLOCK_STACKS && !take_stacks(stream, block.payload))
            return fail(err, EBADMSG, "it has a damaged block");
        if (block.kind == BLOCK_SEQUENCE_POINT) {
            map_free(&stream->places);
            stream->stacks.size = 0;
        }
        for (size_t i = 0; i < events->batch_count; i++)
            take_event(stream, &events->batch[i]);
    }
    stream->events_seen += lost;
    if (lost)
        stream->sink->lose(stream->sink->context, lost);
    return status;
}

void allocation_stream_free(struct allocation_stream *stream)
{
    live_trace_free(&stream->trace);
    map_free(&stream->places);
    buf_free(&stream->stacks);
    buf_free(&stream->type);
}
