#include "symbols/elf/symtab.h"

#include <stdlib.h>

#include "symbols/elf/sweep.h"

struct symtab_entry *symtab_add(struct symtab *table, u64 start, u64 size, const char *name,
                                size_t name_length)
{
    if (!table->names.size)
        buf_u8(&table->names, 0);
    if (table->count == table->capacity)
        GROW(table->entries, table->capacity, table->count + 1);
    struct symtab_entry *entry = &table->entries[table->count++];
    *entry = (struct symtab_entry){
        .start = start,
        .size = MIN(size, UINT64_MAX - start),
        .rank = RANK_GLOBAL,
    };
    if (table->names.size + name_length < UINT32_MAX) {
        entry->name = (u32)table->names.size;
        buf_add(&table->names, name, name_length);
        buf_u8(&table->names, 0);
    }
    return entry;
}

static u64 end_of(const struct symtab_entry *entry)
{
    return entry->start + entry->size;
}

/* A radix sort: large programs have hundreds of thousands of symbols. */
void symtab_sort(struct symtab *table)
{
    u64 varying = 0;
    bool sorted = true;
    for (size_t i = 1; i < table->count; i++) {
        varying |= table->entries[i].start ^ table->entries[0].start;
        sorted &= table->entries[i - 1].start <= table->entries[i].start;
    }
    if (sorted)
        return;
    struct symtab_entry *from = table->entries, *to = xcalloc(table->capacity, sizeof *to);
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(varying >> shift & 0xff))
            continue;
        size_t next[257] = {0};
        for (size_t i = 0; i < table->count; i++)
            next[(from[i].start >> shift & 0xff) + 1]++;
        for (size_t digit = 1; digit < COUNT_OF(next); digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < table->count; i++)
            to[next[from[i].start >> shift & 0xff]++] = from[i];
        table->entries = to;
        to = from;
        from = table->entries;
    }
    free(to);
}

static const char *name_of(void *table, const struct symtab_entry *entry)
{
    return symtab_name(table, entry);
}

static void append(void *context, const struct symtab_entry *piece)
{
    struct symtab *table = context;
    if (table->count == table->capacity)
        GROW(table->entries, table->capacity, table->count + 1);
    table->entries[table->count++] = *piece;
}

void symtab_finish(struct symtab *table)
{
    symtab_sort(table);
    struct symtab sorted = *table;
    struct sweep sweep = {.name_of = name_of, .emit = append, .context = table};
    *table = (struct symtab){.names = sorted.names};
    for (size_t i = 0; i < sorted.count; i++)
        sweep_add(&sweep, &sorted.entries[i]);
    sweep_finish(&sweep);
    free(sorted.entries);
}

const struct symtab_entry *symtab_find(const struct symtab *table, u64 address)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->entries[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < end_of(&table->entries[low - 1]) ? &table->entries[low - 1] : NULL;
}

void symtab_free(struct symtab *table)
{
    free(table->entries);
    buf_free(&table->names);
    *table = (struct symtab){0};
}
