#include "base/ivmap.h"

#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_MAX = 64
};

/* Never empty. */
struct ivmap_block {
    size_t count;
    struct interval items[BLOCK_MAX];
};

/* The search for a block reads only these, which lie side by side. */
struct ivmap_link {
    u64 end; /* of the block's last interval */
    struct ivmap_block *block;
};

struct place {
    size_t block;
    size_t item;
};

/* The first interval that ends after `address`; block_count if there is none. */
static struct place locate(const struct ivmap *map, u64 address)
{
    struct place place = {0, 0};
    for (size_t high = map->block_count; place.block < high;) {
        size_t middle = (place.block + high) / 2;
        if (map->links[middle].end > address)
            high = middle;
        else
            place.block = middle + 1;
    }
    if (place.block == map->block_count)
        return place;
    const struct ivmap_block *block = map->links[place.block].block;
    for (size_t high = block->count; place.item < high;) {
        size_t middle = (place.item + high) / 2;
        if (block->items[middle].end > address)
            high = middle;
        else
            place.item = middle + 1;
    }
    return place;
}

static struct interval *item_at(const struct ivmap *map, struct place place)
{
    return place.block < map->block_count ? &map->links[place.block].block->items[place.item]
                                          : NULL;
}

static void note_end(struct ivmap *map, size_t index)
{
    struct ivmap_link *link = &map->links[index];
    if (link->block->count)
        link->end = link->block->items[link->block->count - 1].end;
}

static struct ivmap_block *add_block(struct ivmap *map, size_t index)
{
    GROW(map->links, map->block_capacity, map->block_count + 1);
    memmove(map->links + index + 1, map->links + index,
            (map->block_count++ - index) * sizeof *map->links);
    struct ivmap_block *block = map->links[index].block = xmalloc(sizeof *block);
    block->count = 0;
    return block;
}

/* `range` overlaps nothing, and `place` is where locate finds its start. */
static void insert(struct ivmap *map, struct place place, struct interval range)
{
    if (!map->block_count) {
        add_block(map, 0);
    } else if (place.block == map->block_count) {
        place.block--;
        place.item = map->links[place.block].block->count;
    }
    struct ivmap_block *block = map->links[place.block].block;
    if (block->count == BLOCK_MAX) {
        /* Ranges mostly arrive in rising order, and then full blocks stay full. */
        size_t kept = place.item == BLOCK_MAX ? BLOCK_MAX : BLOCK_MAX / 2;
        struct ivmap_block *upper = add_block(map, place.block + 1);
        upper->count = BLOCK_MAX - kept;
        memcpy(upper->items, block->items + kept, upper->count * sizeof range);
        block->count = kept;
        note_end(map, place.block);
        note_end(map, place.block + 1);
        if (place.item >= kept) {
            place = (struct place){place.block + 1, place.item - kept};
            block = upper;
        }
    }
    memmove(block->items + place.item + 1, block->items + place.item,
            (block->count++ - place.item) * sizeof range);
    block->items[place.item] = range;
    note_end(map, place.block);
}

static void remove_at(struct ivmap *map, struct place place)
{
    struct ivmap_block *block = map->links[place.block].block;
    memmove(block->items + place.item, block->items + place.item + 1,
            (--block->count - place.item) * sizeof block->items[0]);
    note_end(map, place.block);
    if (block->count)
        return;
    free(block);
    memmove(map->links + place.block, map->links + place.block + 1,
            (--map->block_count - place.block) * sizeof *map->links);
}

/* Returns the place of the hole. */
static struct place clear(struct ivmap *map, u64 start, u64 end)
{
    for (;;) {
        struct place place = locate(map, start);
        struct interval *hit = item_at(map, place);
        if (!hit || hit->start >= end)
            return place;
        struct interval tail = {end, hit->end, hit->offset + (end - hit->start), hit->value};
        if (hit->start < start) {
            hit->end = start;
            note_end(map, place.block);
        } else {
            remove_at(map, place);
        }
        if (tail.start < tail.end)
            insert(map, locate(map, tail.start), tail);
    }
}

void ivmap_erase(struct ivmap *map, u64 start, u64 end)
{
    if (start < end)
        clear(map, start, end);
}

void ivmap_put(struct ivmap *map, struct interval range)
{
    if (range.start < range.end)
        insert(map, clear(map, range.start, range.end), range);
}

const struct interval *ivmap_from(const struct ivmap *map, u64 address)
{
    return item_at(map, locate(map, address));
}

const struct interval *ivmap_find(const struct ivmap *map, u64 address)
{
    const struct interval *next = ivmap_from(map, address);
    return next && next->start <= address ? next : NULL;
}

struct ivmap ivmap_copy(const struct ivmap *map)
{
    struct ivmap copy = {0};
    for (size_t i = 0; i < map->block_count; i++) {
        *add_block(&copy, i) = *map->links[i].block;
        note_end(&copy, i);
    }
    return copy;
}

void ivmap_free(struct ivmap *map)
{
    for (size_t i = 0; i < map->block_count; i++)
        free(map->links[i].block);
    free(map->links);
    *map = (struct ivmap){0};
}
