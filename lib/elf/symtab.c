#include "elf/symtab.h"

#include <stdlib.h>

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

/* A stable radix sort on the start: large programs have hundreds of thousands of symbols. */
static void sort_by_start(struct symtab *table)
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

/* The order of preference is perf's, so that both show the same one of several aliases. */
static bool is_better(const struct symtab *table, const struct symtab_entry *a,
                      const struct symtab_entry *b)
{
    if (a->open_ended != b->open_ended)
        return b->open_ended;
    if (a->rank != b->rank)
        return a->rank > b->rank;
    const char *name_a = symtab_name(table, a), *name_b = symtab_name(table, b);
    size_t marks_a = strspn(name_a, "_"), marks_b = strspn(name_b, "_");
    return marks_a != marks_b ? marks_a < marks_b : strlen(name_a) > strlen(name_b);
}

static void merge_aliases(struct symtab *table)
{
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        const struct symtab_entry *entry = &table->entries[i];
        if (!entry->size || !entry->name)
            continue;
        if (!kept || table->entries[kept - 1].start != entry->start)
            table->entries[kept++] = *entry;
        else if (is_better(table, entry, &table->entries[kept - 1]))
            table->entries[kept - 1] = *entry;
    }
    table->count = kept;
}

/* Ends each open-ended symbol at the next one, and drops those that are labels inside a function.
 * True if any symbols still overlap. */
static bool close_open_ends(struct symtab *table)
{
    size_t kept = 0;
    u64 covered = 0;
    bool overlap = false;
    for (size_t i = 0; i < table->count; i++) {
        struct symtab_entry entry = table->entries[i];
        if (entry.open_ended && entry.start < covered)
            continue;
        if (entry.open_ended && i + 1 < table->count)
            entry.size = MIN(entry.size, table->entries[i + 1].start - entry.start);
        entry.open_ended = false;
        overlap |= entry.start < covered;
        covered = MAX(covered, end_of(&entry));
        table->entries[kept++] = entry;
    }
    table->count = kept;
    return overlap;
}

/* Gives each address to the symbol that began last among those that cover it. */
static void cut_overlaps(struct symtab *table)
{
    const struct symtab_entry *entries = table->entries;
    struct symtab_entry *pieces = xcalloc(2 * table->count, sizeof *pieces);
    size_t *open = xcalloc(table->count, sizeof *open);
    size_t count = 0, depth = 0;
    u64 at = 0;
    for (size_t i = 0; i <= table->count; i++) {
        u64 next = i < table->count ? entries[i].start : UINT64_MAX;
        while (depth && at < next) {
            struct symtab_entry piece = entries[open[depth - 1]];
            u64 end = MIN(end_of(&piece), next);
            depth -= end_of(&piece) <= next;
            if (end <= at)
                continue;
            piece.start = at;
            piece.size = end - at;
            pieces[count++] = piece;
            at = end;
        }
        at = next;
        if (i < table->count)
            open[depth++] = i;
    }
    free(open);
    free(table->entries);
    table->entries = pieces;
    table->capacity = table->count = count;
}

void symtab_finish(struct symtab *table)
{
    sort_by_start(table);
    merge_aliases(table);
    if (close_open_ends(table))
        cut_overlaps(table);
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
