/* Loads one binary's symbols: from the store, and when those fall short from a late source. */
#include <elf.h>

#include "symbols/naming/internal.h"
#include "symbols/store/store.h"

void binary_load(struct known_binary *binary, const char *store, const struct image *image)
{
    enum store_part part = image->kind == IMAGE_VDSO ? STORE_VDSO : STORE_ELF;
    binary->stored = lookup_open(store_open(store, &image->id, part), &image->id);
    if (!binary->stored)
        return;
    binary->layout = *lookup_layout(binary->stored);
    binary->complete = lookup_is_complete(binary->stored);
}

/* A separate debug file keeps its segments' addresses but not their offsets. A mapping that is as
 * long as one code segment, at some page size, supplies that. */
static void deduce_layout(struct elf_layout *layout, const struct interval *mapping)
{
    u64 length = mapping->end - mapping->start;
    struct elf_segment found = {0};
    size_t fits = 0;
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct elf_segment *segment = &layout->segments[i];
        for (u64 page = 4096; page <= 65536 && (segment->flags & PF_X); page *= 4) {
            u64 skip = segment->address % page;
            if ((skip + segment->memory_size + page - 1) / page * page != length)
                continue;
            found = *segment;
            found.offset = mapping->offset + skip;
            found.file_size = found.memory_size;
            fits++;
            break;
        }
    }
    layout->segments[0] = found;
    layout->segment_count = fits == 1;
}

static void load_source(struct known_binary *binary, struct late_sources *late)
{
    struct build_id shared = source_supplement(binary->debug);
    if (shared.size)
        binary->supplement = late_open_id(late, &shared);
    binary->source = source_open(binary->debug, binary->supplement);
}

void binary_load_late(struct known_binary *binary, struct late_sources *late,
                      const struct interval *mapping)
{
    if (binary->asked_late)
        return;
    binary->asked_late = true;
    bool need_dwarf = late->options->inlines || late->options->lines;
    binary->debug = late_open(late, mapping->value, need_dwarf);
    if (!binary->debug)
        return;
    if (!binary->layout.segment_count) {
        binary->layout = *elffile_layout(binary->debug);
        if (!elffile_has_code(binary->debug))
            deduce_layout(&binary->layout, mapping);
    }
    elffile_symbols(binary->debug, &binary->late);
    symtab_finish(&binary->late);
    if (need_dwarf)
        load_source(binary, late);
    if (!binary->source) {
        elffile_close(binary->debug);
        binary->debug = NULL;
    }
}

void binary_unload(struct known_binary *binary)
{
    lookup_close(binary->stored);
    symtab_free(&binary->late);
    source_close(binary->source);
    elffile_close(binary->debug);
    elffile_close(binary->supplement);
}
