/* Searches a sorted array that stays in its file. It remembers the first key of each group that a
 * search has met, so that a later search takes one read. */
#pragma once

#include "symbols/io/contents.h"

/* Set the first four, and leave the rest zero. It owns the window. */
struct sorted_array {
    struct window entries;
    size_t entry_size;
    u64 (*key_of)(const void *context, struct cursor entry);
    const void *context;

    u64 *first_keys; /* each plus 1; 0 while it is unknown */
};

/* The last entry whose key is at most `key`, valid until the next call; empty if there is none. */
struct cursor sorted_find(struct sorted_array *array, u64 key);
void sorted_free(struct sorted_array *array);
