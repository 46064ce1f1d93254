#include "base/intern.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    BLOCK_SIZE_FIRST = 1 << 10,
    BLOCK_SIZE_MAX = 64 << 10,
};

struct intern_block {
    struct intern_block *older;
    size_t used;
    size_t size;
    char bytes[];
};

static const char *keep_copy(struct intern *table, const void *data, size_t size)
{
    size_t need = (size + 8) & ~(size_t)7;
    struct intern_block *block = table->block;
    if (!block || block->size - block->used < need) {
        size_t block_size =
            MAX(need, block ? MIN(2 * block->size, BLOCK_SIZE_MAX) : BLOCK_SIZE_FIRST);
        block = xmalloc(sizeof *block + block_size);
        *block = (struct intern_block){.older = table->block, .size = block_size};
        table->block = block;
    }
    char *copy = block->bytes + block->used;
    block->used += need;
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

/* The slot that holds the string, or the empty one where it belongs. */
static struct intern_slot *slot_of(const struct intern *table, const void *data, size_t size,
                                   u32 hash)
{
    for (size_t i = hash;; i++) {
        struct intern_slot *slot = &table->slots[i & (table->slot_count - 1)];
        if (!slot->number)
            return slot;
        const struct intern_entry *entry = &table->entries[slot->number - 1];
        if (slot->hash == hash && entry->size == size &&
            (!size || memcmp(entry->data, data, size) == 0))
            return slot;
    }
}

static void double_slots(struct intern *table)
{
    struct intern_slot *old = table->slots;
    size_t old_count = table->slot_count;
    table->slot_count = old_count ? old_count * 2 : 64;
    table->slots = xcalloc(table->slot_count, sizeof *table->slots);
    for (size_t from = 0, mask = table->slot_count - 1; from < old_count; from++) {
        if (!old[from].number)
            continue;
        size_t to = old[from].hash & mask;
        while (table->slots[to].number)
            to = (to + 1) & mask;
        table->slots[to] = old[from];
    }
    free(old);
}

u32 intern_add(struct intern *table, const void *data, size_t size)
{
    if ((size_t)table->count * 4 >= table->slot_count * 3)
        double_slots(table);
    u32 hash = (u32)XXH3_64bits(data, size);
    struct intern_slot *slot = slot_of(table, data, size, hash);
    if (!slot->number) {
        GROW(table->entries, table->entry_capacity, (size_t)table->count + 1);
        table->entries[table->count] =
            (struct intern_entry){keep_copy(table, data, size), (u32)size};
        *slot = (struct intern_slot){hash, ++table->count};
    }
    return slot->number - 1;
}

u32 intern_find(const struct intern *table, const void *data, size_t size)
{
    if (!table->count)
        return INTERN_NONE;
    return slot_of(table, data, size, (u32)XXH3_64bits(data, size))->number - 1;
}

void intern_free(struct intern *table)
{
    while (table->block) {
        struct intern_block *older = table->block->older;
        free(table->block);
        table->block = older;
    }
    free(table->entries);
    free(table->slots);
    *table = (struct intern){0};
}
