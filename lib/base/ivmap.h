/* Disjoint address ranges, where a later range cuts what it covers, as mmap does. Zero is empty.
 * It never owns what `value` points to. */
#pragma once

#include "base/base.h"

struct interval {
    u64 start;
    u64 end;    /* exclusive */
    u64 offset; /* of `start` in the thing mapped; it advances when the front is cut */
    void *value;
};

/* Sorted blocks of sorted intervals, so that a change moves one block and not the whole map. */
struct ivmap {
    struct ivmap_link *links;
    size_t block_count;
    size_t block_capacity;
};

void ivmap_put(struct ivmap *map, struct interval range);
void ivmap_erase(struct ivmap *map, u64 start, u64 end);
/* Results stay valid until the next change. */
const struct interval *ivmap_find(const struct ivmap *map, u64 address);
/* The first interval that ends after `address`. Pass each result's end to walk the map. */
const struct interval *ivmap_from(const struct ivmap *map, u64 address);
struct ivmap ivmap_copy(const struct ivmap *map);
void ivmap_free(struct ivmap *map);
