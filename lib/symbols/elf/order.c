/* Sorts a file's functions in little memory, by reading its tables once for each range of code. */
#include "symbols/elf/functions.h"
#include "symbols/elf/sweep.h"

enum {
    BATCH_SIZE = 12 << 10,
    READINGS_MAX = 24, /* past this many, the batches grow instead */
};

struct ordering {
    struct functions *functions;
    function_visitor *visit;
    void *context;
    struct symtab batch;
};

static void count(void *context, const struct symtab_entry *entry)
{
    struct function_census *census = context;
    census->counts[(entry->start - census->first) >> census->shift]++;
    census->total++;
}

void functions_count(struct functions *functions, const struct elf_layout *layout,
                     struct function_census *census)
{
    *census = (struct function_census){.first = UINT64_MAX};
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct elf_segment *segment = &layout->segments[i];
        u64 last = segment->address + segment->memory_size - 1;
        if (!(segment->flags & PF_X) || !segment->memory_size || last < segment->address)
            continue;
        census->first = MIN(census->first, segment->address);
        census->last = MAX(census->last, last);
    }
    if (census->first > census->last)
        return;
    while ((census->last - census->first) >> census->shift >= COUNT_OF(census->counts))
        census->shift++;
    functions_scan(functions, census->first, census->last, count, census);
}

static void collect(void *context, const struct symtab_entry *entry)
{
    struct symtab *batch = context;
    /* More than were counted come only from a file that is being written over. */
    if (batch->count < batch->capacity)
        batch->entries[batch->count++] = *entry;
}

static const char *name_of(void *context, const struct symtab_entry *entry)
{
    return functions_name(((struct ordering *)context)->functions, entry);
}

static void emit(void *context, const struct symtab_entry *piece)
{
    const struct ordering *ordering = context;
    ordering->visit(ordering->context, piece);
}

void functions_in_order(struct functions *functions, const struct function_census *census,
                        function_visitor *visit, void *context)
{
    struct ordering ordering = {functions, visit, context, {0}};
    struct symtab *batch = &ordering.batch;
    struct sweep sweep = {.name_of = name_of, .emit = emit, .context = &ordering};
    size_t most = MAX(BATCH_SIZE, census->total / READINGS_MAX);
    for (u64 part = 0, left = census->total; left;) {
        u64 first = census->first + (part << census->shift), size = 0;
        while (size < left && (!size || size + census->counts[part] <= most))
            size += census->counts[part++];
        left -= size;
        if (batch->capacity < size) {
            batch->capacity = MAX(size, MIN(most, census->total));
            batch->entries = xrealloc(batch->entries, batch->capacity, sizeof *batch->entries);
        }
        batch->count = 0;
        u64 last = left ? census->first + (part << census->shift) - 1 : census->last;
        functions_scan(functions, first, last, collect, batch);
        symtab_sort(batch);
        for (size_t i = 0; i < batch->count; i++)
            sweep_add(&sweep, &batch->entries[i]);
    }
    sweep_finish(&sweep);
    symtab_free(batch);
}
