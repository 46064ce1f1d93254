#include "base/intern.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    BLOCK_SIZE = 64 << 10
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
        size_t block_size = MAX(need, BLOCK_SIZE);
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
static u32 *slot_of(const struct intern *table, const void *data, size_t size, u32 hash)
{
    for (size_t i = hash;; i++) {
        u32 *slot = &table->slots[i & (table->slot_count - 1)];
        if (!*slot)
            return slot;
        const struct intern_entry *entry = &table->entries[*slot - 1];
        if (entry->hash == hash && entry->size == size &&
            (!size || memcmp(entry->data, data, size) == 0))
            return slot;
    }
}

static void double_slots(struct intern *table)
{
    free(table->slots);
    table->slot_count = table->slot_count ? table->slot_count * 2 : 64;
    table->slots = xcalloc(table->slot_count, sizeof *table->slots);
    for (u32 id = 0; id < table->count; id++) {
        const struct intern_entry *entry = &table->entries[id];
        *slot_of(table, entry->data, entry->size, entry->hash) = id + 1;
    }
}

u32 intern_add(struct intern *table, const void *data, size_t size)
{
    if ((size_t)table->count * 2 >= table->slot_count)
        double_slots(table);
    u32 hash = (u32)XXH3_64bits(data, size);
    u32 *slot = slot_of(table, data, size, hash);
    if (!*slot) {
        GROW(table->entries, table->entry_capacity, (size_t)table->count + 1);
        table->entries[table->count] =
            (struct intern_entry){keep_copy(table, data, size), (u32)size, hash};
        *slot = ++table->count;
    }
    return *slot - 1;
}

u32 intern_find(const struct intern *table, const void *data, size_t size)
{
    if (!table->count)
        return INTERN_NONE;
    return *slot_of(table, data, size, (u32)XXH3_64bits(data, size)) - 1;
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
