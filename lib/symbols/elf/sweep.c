#include "symbols/elf/sweep.h"

#include <stdlib.h>

static u64 end_of(const struct symtab_entry *entry)
{
    return entry->start + entry->size;
}

/* Fewer leading underscores come first, then the longer name. */
static u64 worth_of_name(const struct sweep *sweep, const struct symtab_entry *entry)
{
    const char *name = sweep->name_of(sweep->context, entry);
    return name && *name ? (UINT32_MAX - strspn(name, "_")) << 32 | strlen(name) : 0;
}

/* The order of preference is perf's, so that both show the same one of several aliases. */
static bool is_better(const struct sweep *sweep, const struct symtab_entry *a,
                      const struct symtab_entry *b)
{
    if (a->open_ended != b->open_ended)
        return b->open_ended;
    if (a->rank != b->rank)
        return a->rank > b->rank;
    return worth_of_name(sweep, a) > worth_of_name(sweep, b);
}

/* Gives each address below `next` to the symbol that began last among those that cover it. */
static void emit_up_to(struct sweep *sweep, u64 next)
{
    while (sweep->depth && sweep->at < next) {
        struct symtab_entry piece = sweep->open[sweep->depth - 1];
        u64 end = MIN(end_of(&piece), next);
        sweep->depth -= end_of(&piece) <= next;
        if (end <= sweep->at)
            continue;
        piece.start = sweep->at;
        piece.size = end - sweep->at;
        sweep->emit(sweep->context, &piece);
        sweep->at = end;
    }
    sweep->at = next;
}

/* An open-ended symbol ends at the next one, unless it is a label inside a function. */
static void settle_pending(struct sweep *sweep, u64 next)
{
    struct symtab_entry entry = sweep->pending;
    if (!entry.size || (entry.open_ended && entry.start < sweep->covered))
        return;
    if (entry.open_ended)
        entry.size = MIN(entry.size, next - entry.start);
    entry.open_ended = false;
    sweep->covered = MAX(sweep->covered, end_of(&entry));
    emit_up_to(sweep, entry.start);
    GROW(sweep->open, sweep->capacity, sweep->depth + 1);
    sweep->open[sweep->depth++] = entry;
}

void sweep_add(struct sweep *sweep, const struct symtab_entry *entry)
{
    if (!entry->size || !entry->name)
        return;
    if (!sweep->pending.size || sweep->pending.start != entry->start)
        settle_pending(sweep, entry->start);
    else if (!is_better(sweep, entry, &sweep->pending))
        return;
    sweep->pending = *entry;
}

void sweep_finish(struct sweep *sweep)
{
    settle_pending(sweep, UINT64_MAX);
    emit_up_to(sweep, UINT64_MAX);
    free(sweep->open);
}
