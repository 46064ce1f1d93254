/* When each row's weight fell, in a bounded number of buckets that widen as the recording grows.
 * Zero is empty. */
#pragma once

#include "base/buf.h"

enum {
    TIMELINE_BUCKETS_MAX = 240
};

struct timeline_cell {
    u32 row;
    s32 bucket;
    u64 weight;
};

struct timeline {
    size_t cells_max; /* buckets also widen to keep about this many cells; 0 for no limit */
    unsigned doublings;
    s64 first; /* buckets in use; a wait can begin before time 0 */
    s64 last;
    struct timeline_cell *cells;
    size_t count;
    size_t capacity;
    u32 *latest; /* by row: the cell that it was last given, if that is still there */
    size_t latest_capacity;
};

/* Spreads `weight` over `length` nanoseconds from `start`. */
void timeline_add(struct timeline *timeline, u32 row, s64 start, u64 length, u64 weight);
/* Of one bucket, in nanoseconds. */
s64 timeline_width(const struct timeline *timeline);
/* Leaves one cell for each row and bucket, in that order. */
void timeline_sort(struct timeline *timeline);
void timeline_free(struct timeline *timeline);
