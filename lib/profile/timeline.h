/* When each row's weight fell, in a bounded number of buckets that widen as the recording grows.
 * Zero is empty. */
#pragma once

#include "base/map.h"

enum {
    TIMELINE_BUCKETS_MAX = 240
};

struct timeline {
    unsigned doublings;
    s64 first; /* buckets in use; a wait can begin before time 0 */
    s64 last;
    struct map cells;
};

struct timeline_cell {
    u32 row;
    u32 bucket; /* from 0 */
    u64 weight;
};

/* Spreads `weight` over `length` nanoseconds from `start`. */
void timeline_add(struct timeline *timeline, u32 row, s64 start, u64 length, u64 weight);
/* Of one bucket, in nanoseconds. */
s64 timeline_width(const struct timeline *timeline);
/* All cells.count cells, by row and then by bucket. The caller frees them. */
struct timeline_cell *timeline_cells(const struct timeline *timeline);
void timeline_free(struct timeline *timeline);
