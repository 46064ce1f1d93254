/* Makes the events of a stream describe its samples as they are after the walk. */
#pragma once

#include "base/buf.h"
#include "stream/record.h"

static inline bool stackwalk_has_snapshots(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_STACK_USER;
}

struct perf_event_attr stackwalk_walked_attr(struct perf_event_attr attr);

/* Appends an ATTR or FEATURE record, with every attr in it changed to match. */
void stackwalk_copy_description(struct buf *out, const struct record *record);
