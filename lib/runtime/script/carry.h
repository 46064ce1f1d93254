/* How a stream says that its samples' raw fields hold copies of script frames. */
#pragma once

#include "stream/record.h"

/* It stands in a field that means nothing to a reader of the stream. */
#define SCRIPT_MARK 0x74706373

/* For an attr that describes samples with snapshots, and is not given to the kernel. */
static inline void script_mark_attr(struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_RAW;
    attr->wakeup_events = SCRIPT_MARK;
}

static inline bool script_attr_is_marked(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_RAW && attr->wakeup_events == SCRIPT_MARK;
}

static inline void script_unmark_attr(struct perf_event_attr *attr)
{
    if (!script_attr_is_marked(attr))
        return;
    attr->sample_type &= ~(u64)PERF_SAMPLE_RAW;
    attr->wakeup_events = 0;
}
