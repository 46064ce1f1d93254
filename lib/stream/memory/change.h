/* What a recording of memory holds.
 *
 * Its samples' periods are bytes. One of EVENT_ALLOCATED also has its block's address, and the
 * block's own size as PERF_SAMPLE_WEIGHT. All else that happens to memory is a `change`, which
 * travels as a PERF_RECORD_AUX: stages pass that on, a window cuts it by its time, and nobody
 * counts it as a sample. memheld uses the changes up, and adds the samples of EVENT_HELD.
 *
 * A second event of the same name, with no address, is of the objects that runtimes allocate. Its
 * samples come later than their round, and memheld makes the rounds long enough. */
#pragma once

#include "stream/sideband.h"

#define EVENT_GROWN "grown"
#define EVENT_ALLOCATED "allocated"
#define EVENT_HELD "held"

#define OBJECTS_DELAY_MAX (3 * NS_PER_SECOND)

enum change_kind {
    CHANGE_FREED = 1, /* `amount` bytes from `address` on */
    CHANGE_GREW,      /* the process's resident set, by `amount` bytes */
    CHANGE_SHRANK,
    CHANGE_WATCHED, /* the allocator's calls were seen for the last `amount` nanoseconds */
    CHANGE_UNWATCHED,
};

struct change {
    enum change_kind kind;
    u64 address;
    u64 amount;
};

static inline bool event_is_of_objects(const struct stream_event *event)
{
    return strcmp(event->name, EVENT_ALLOCATED) == 0 &&
           !(event->attr.sample_type & PERF_SAMPLE_ADDR);
}

/* perf reads the lower half of the flags. */
static inline void change_encode(struct buf *out, const struct perf_event_attr *attr,
                                 const struct sample_id *who, struct change change)
{
    size_t begin = record_begin(out, PERF_RECORD_AUX, 0);
    buf_u64(out, change.address);
    buf_u64(out, change.amount);
    buf_u64(out, (u64)change.kind << 32);
    record_end(out, begin, attr, who);
}

static inline bool change_parse(const struct record *record, struct change *change)
{
    struct cursor in = record_body(record);
    change->address = cursor_u64(&in);
    change->amount = cursor_u64(&in);
    change->kind = (enum change_kind)(cursor_u64(&in) >> 32);
    return record->type == PERF_RECORD_AUX && !in.bad && change->kind;
}
