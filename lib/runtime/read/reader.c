#include "runtime/read/reader.h"

#include <malloc.h>
#include <stdlib.h>

#include "runtime/names/log.h"

/* The allocator's header, and a slot in a table that is half empty. */
static size_t cost_of(void *entry)
{
    return entry ? malloc_usable_size(entry) + sizeof(size_t) + 2 * sizeof(struct map_slot) : 0;
}

u64 reading_function(struct reading *reading, const char *name)
{
    return reading->names ? name_log_make_up(reading->names, reading->runtime, name)
                          : strlen(name) + 1;
}

u64 reading_function_with_lines(struct reading *reading, const char *name)
{
    return reading->names ? name_log_make_up_lines(reading->names, reading->runtime, name)
                          : strlen(name) * MADE_UP_LINES + 1;
}

void reading_emit(struct reading *reading, u64 function)
{
    if (reading->function_count < READING_FUNCTIONS_MAX)
        reading->functions[reading->function_count] = function;
    reading->function_count++;
}

void *reading_recall(const struct reading *reading, u64 key)
{
    return map_get(&reading->cache, key);
}

void *reading_remember(struct reading *reading, u64 key, size_t size)
{
    struct map_slot *slot = map_put(&reading->cache, key);
    reading->cache_size -= cost_of(slot->pointer);
    free(slot->pointer);
    slot->pointer = xcalloc(1, size);
    reading->cache_size += cost_of(slot->pointer);
    return slot->pointer;
}

void reading_forget_all(struct reading *reading)
{
    MAP_EACH(slot, &reading->cache)
    free(slot->pointer);
    map_free(&reading->cache);
    reading->cache = (struct map){0};
    reading->cache_size = 0;
}
