#include "base/map.h"

#include <stdlib.h>

static struct map_slot *free_slot_for(const struct map *map, u64 key)
{
    size_t i = map_home(map, key);
    while (map->slots[i].used)
        i = (i + 1) & (map->capacity - 1);
    return &map->slots[i];
}

static void double_capacity(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = xcalloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].used)
            *free_slot_for(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

struct map_slot *map_put(struct map *map, u64 key)
{
    struct map_slot *slot = map_find(map, key);
    if (slot)
        return slot;
    if (map->count * 3 >= map->capacity * 2)
        double_capacity(map);
    slot = free_slot_for(map, key);
    *slot = (struct map_slot){.key = key, .used = true};
    map->count++;
    return slot;
}

struct map_slot *map_put_in_cache(struct map *map, u64 key)
{
    enum {
        CACHED_MAX = 2000
    };
    if (map->count >= CACHED_MAX && !map_find(map, key))
        map_free(map);
    return map_put(map, key);
}

void map_remove(struct map *map, u64 key)
{
    struct map_slot *slot = map_find(map, key);
    if (!slot)
        return;
    /* Pull back each later entry of the probe run that the hole would cut off from its home. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots);
    for (size_t i = (hole + 1) & mask; map->slots[i].used; i = (i + 1) & mask) {
        if (((i - map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].used = false;
    map->count--;
}

struct map_slot *map_next(const struct map *map, const struct map_slot *previous)
{
    for (size_t i = previous ? (size_t)(previous - map->slots) + 1 : 0; i < map->capacity; i++)
        if (map->slots[i].used)
            return &map->slots[i];
    return NULL;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
