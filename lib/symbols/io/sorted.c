#include "symbols/io/sorted.h"

#include <stdlib.h>

enum {
    GROUP_SIZE = 128
};

static u64 first_key(struct sorted_array *array, size_t group)
{
    if (!array->first_keys[group]) {
        u64 offset = (u64)group * GROUP_SIZE * array->entry_size;
        struct cursor entry = window_at(&array->entries, offset, array->entry_size);
        array->first_keys[group] = array->key_of(array->context, entry) + 1;
    }
    return array->first_keys[group] - 1;
}

struct cursor sorted_find(struct sorted_array *array, u64 key)
{
    size_t size = array->entry_size, count = array->entries.size / size;
    size_t low = 0, high = (count + GROUP_SIZE - 1) / GROUP_SIZE;
    if (count && !array->first_keys)
        array->first_keys = xcalloc(high, sizeof *array->first_keys);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (first_key(array, middle) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    struct cursor found = cursor_of(NULL, 0);
    if (!low)
        return found;
    struct cursor group =
        window_at(&array->entries, (u64)(low - 1) * GROUP_SIZE * size, GROUP_SIZE * size);
    for (low = 0, high = MIN(GROUP_SIZE, cursor_left(&group) / size); low < high;) {
        size_t middle = low + (high - low) / 2;
        struct cursor entry = cursor_of(group.at + middle * size, size);
        if (array->key_of(array->context, entry) <= key) {
            found = entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

void sorted_free(struct sorted_array *array)
{
    window_release(&array->entries);
    free(array->first_keys);
    array->first_keys = NULL;
}
