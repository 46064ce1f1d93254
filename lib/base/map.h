/* A hash table from u64 to u64 or to pointers. Zero is empty. It never owns what values point to.
 */
#pragma once

#include "base/base.h"

struct map_slot {
    u64 key;
    union {
        u64 number;
        void *pointer;
    };
    bool used;
};

struct map {
    struct map_slot *slots;
    size_t capacity; /* a power of two */
    size_t count;
};

static inline size_t map_home(const struct map *map, u64 key)
{
    u64 mixed = (key ^ key >> 32) * GOLDEN_RATIO;
    return (size_t)(mixed >> 32) & (map->capacity - 1);
}

/* Slots stay valid until the next map_put or map_remove. */
static inline struct map_slot *map_find(const struct map *map, u64 key)
{
    if (!map->count)
        return NULL;
    for (size_t i = map_home(map, key); map->slots[i].used; i = (i + 1) & (map->capacity - 1))
        if (map->slots[i].key == key)
            return &map->slots[i];
    return NULL;
}

static inline void *map_get(const struct map *map, u64 key)
{
    const struct map_slot *slot = map_find(map, key);
    return slot ? slot->pointer : NULL;
}

/* The key's slot, added with a zero value if it was absent. */
NEVER_NULL struct map_slot *map_put(struct map *map, u64 key);
/* The same, for a map of numbers that can be worked out again: it is emptied once it is large. */
NEVER_NULL struct map_slot *map_put_in_cache(struct map *map, u64 key);
void map_remove(struct map *map, u64 key);
/* The used slot after `previous`; the first for NULL; NULL at the end. */
struct map_slot *map_next(const struct map *map, const struct map_slot *previous);
void map_free(struct map *map);

#define MAP_EACH(slot, map) \
    for (struct map_slot * (slot) = map_next(map, NULL); (slot); (slot) = map_next(map, slot))
