/* Gives each distinct byte string a dense id, from 0. Zero is empty. The table owns its copies,
 * which never move, are 8-aligned and end in a NUL. */
#pragma once

#include <string.h>

#include "base/base.h"

#define INTERN_NONE UINT32_MAX

struct intern_entry {
    const char *data;
    u32 size;
};

struct intern_slot {
    u32 hash;
    u32 number; /* id + 1, or 0 */
};

struct intern {
    struct intern_entry *entries;
    u32 count;
    size_t entry_capacity;
    struct intern_slot *slots;
    size_t slot_count;
    struct intern_block *block;
};

/* The string is new when the id equals the earlier `count`. */
u32 intern_add(struct intern *table, const void *data, size_t size);
/* INTERN_NONE if absent. */
u32 intern_find(const struct intern *table, const void *data, size_t size);
void intern_free(struct intern *table);

static inline u32 intern_string(struct intern *table, const char *text)
{
    return intern_add(table, text, strlen(text));
}

static inline const char *intern_get(const struct intern *table, u32 id)
{
    return table->entries[id].data;
}
