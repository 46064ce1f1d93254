#include "stream/sample.h"

#include "stream/sideband.h"

/* Newer than some of the kernel headers that we build with. */
enum {
    READ_FORMAT_LOST = 1 << 4,
    BRANCH_HW_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
    BRANCH_ENTRY_SIZE = 24,
};

static struct bytes bytes_since(const u8 *start, const struct cursor *in)
{
    return (struct bytes){start, (size_t)(in->at - start)};
}

static struct bytes take_counts(struct cursor *in, u64 format)
{
    const u8 *start = in->at;
    u64 count = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;
    u64 times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    u64 extras = format & (PERF_FORMAT_ID | READ_FORMAT_LOST);
    cursor_array(in, __builtin_popcountll(times), sizeof(u64));
    cursor_array(in, count, sizeof(u64) * (1 + __builtin_popcountll(extras)));
    return bytes_since(start, in);
}

static struct bytes take_branches(struct cursor *in, u64 kind)
{
    const u8 *start = in->at;
    u64 count = cursor_u64(in);
    if (kind & BRANCH_HW_INDEX)
        cursor_u64(in);
    cursor_array(in, count, BRANCH_ENTRY_SIZE + (kind & BRANCH_COUNTERS ? sizeof(u64) : 0));
    return bytes_since(start, in);
}

static struct bytes take_stack(struct cursor *in)
{
    u64 size = cursor_u64(in);
    if (!size)
        return (struct bytes){0};
    const u8 *data = cursor_take(in, size);
    u64 valid = cursor_u64(in);
    return (struct bytes){data, MIN(size, valid)};
}

static void take_front(struct cursor *in, u64 type, struct sample *sample)
{
    if (type & PERF_SAMPLE_IDENTIFIER)
        sample->who.id = cursor_u64(in);
    if (type & PERF_SAMPLE_IP)
        sample->ip = cursor_u64(in);
    if (type & PERF_SAMPLE_TID) {
        sample->who.pid = (s32)cursor_u32(in);
        sample->who.tid = (s32)cursor_u32(in);
    }
    if (type & PERF_SAMPLE_TIME)
        sample->who.time = cursor_u64(in);
    if (type & PERF_SAMPLE_ADDR)
        sample->addr = cursor_u64(in);
    if (type & PERF_SAMPLE_ID)
        sample->who.id = cursor_u64(in);
    if (type & PERF_SAMPLE_STREAM_ID)
        sample->who.stream_id = cursor_u64(in);
    if (type & PERF_SAMPLE_CPU)
        sample->who.cpu = (s32)cursor_u64(in);
    if (type & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(in);
}

bool sample_parse(const struct record *record, struct sample *sample)
{
    *sample = (struct sample){.misc = record->misc, .who = {.pid = -1, .tid = -1, .cpu = -1}};
    if (record->type != PERF_RECORD_SAMPLE || !record->event)
        return false;
    const struct perf_event_attr *attr = &record->event->attr;
    u64 type = attr->sample_type;
    struct cursor in = record_body(record);

    sample->period = attr->freq || !attr->sample_period ? 1 : attr->sample_period;
    take_front(&in, type, sample);
    if (type & PERF_SAMPLE_READ)
        sample->read = take_counts(&in, attr->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        u64 length = cursor_u64(&in);
        sample->chain = cursor_array(&in, length, sizeof(u64));
        sample->chain_length = sample->chain ? length : 0;
    }
    if (type & PERF_SAMPLE_RAW) {
        sample->raw.size = cursor_u32(&in);
        sample->raw.data = cursor_take(&in, sample->raw.size);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK)
        sample->branches = take_branches(&in, attr->branch_sample_type);
    if (type & PERF_SAMPLE_REGS_USER) {
        sample->regs_abi = cursor_u64(&in);
        if (sample->regs_abi)
            sample->regs =
                cursor_array(&in, __builtin_popcountll(attr->sample_regs_user), sizeof(u64));
    }
    if (type & PERF_SAMPLE_STACK_USER)
        sample->stack = take_stack(&in);
    sample->tail = (struct bytes){in.at, cursor_left(&in)};
    return !in.bad;
}

static void put_front(struct buf *out, u64 type, const struct sample *sample)
{
    if (type & PERF_SAMPLE_IDENTIFIER)
        buf_u64(out, sample->who.id);
    if (type & PERF_SAMPLE_IP)
        buf_u64(out, sample->ip);
    if (type & PERF_SAMPLE_TID) {
        buf_u32(out, sample->who.pid);
        buf_u32(out, sample->who.tid);
    }
    if (type & PERF_SAMPLE_TIME)
        buf_u64(out, sample->who.time);
    if (type & PERF_SAMPLE_ADDR)
        buf_u64(out, sample->addr);
    if (type & PERF_SAMPLE_ID)
        buf_u64(out, sample->who.id);
    if (type & PERF_SAMPLE_STREAM_ID)
        buf_u64(out, sample->who.stream_id);
    if (type & PERF_SAMPLE_CPU)
        buf_u64(out, (u32)sample->who.cpu);
    if (type & PERF_SAMPLE_PERIOD)
        buf_u64(out, sample->period);
}

static void put_raw(struct buf *out, struct bytes raw)
{
    size_t padding = -(raw.size + sizeof(u32)) % sizeof(u64);
    buf_u32(out, raw.size + padding);
    buf_add(out, raw.data, raw.size);
    buf_zeros(out, padding);
}

static void put_stack(struct buf *out, struct bytes stack)
{
    size_t padding = -stack.size % sizeof(u64);
    buf_u64(out, stack.size + padding);
    if (!stack.size)
        return;
    buf_add(out, stack.data, stack.size);
    buf_zeros(out, padding);
    buf_u64(out, stack.size);
}

bool sample_encode(struct buf *out, const struct perf_event_attr *attr, const struct sample *sample)
{
    u64 type = attr->sample_type;
    size_t begin = record_begin(out, PERF_RECORD_SAMPLE, sample->misc);

    put_front(out, type, sample);
    if (type & PERF_SAMPLE_READ)
        buf_add(out, sample->read.data, sample->read.size);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        buf_u64(out, sample->chain_length);
        buf_add(out, sample->chain, sample->chain_length * sizeof(u64));
    }
    if (type & PERF_SAMPLE_RAW)
        put_raw(out, sample->raw);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        buf_add(out, sample->branches.data, sample->branches.size);
    if (type & PERF_SAMPLE_REGS_USER) {
        buf_u64(out, sample->regs_abi);
        if (sample->regs_abi)
            buf_add(out, sample->regs, __builtin_popcountll(attr->sample_regs_user) * sizeof(u64));
    }
    if (type & PERF_SAMPLE_STACK_USER)
        put_stack(out, sample->stack);
    buf_add(out, sample->tail.data, sample->tail.size);
    return record_end(out, begin, NULL, NULL);
}
