#include "symbols/store/lookup.h"

#include <stdlib.h>

#include "symbols/elf/internal.h"
#include "symbols/io/sorted.h"

enum {
    HELD_COUNT_MAX = 256
};

struct lookup {
    struct elf_layout layout;
    bool complete;
    struct symtab held; /* of a small file, or of one that we did not write and so did not sort */

    struct elffile *file;
    struct elf_symbols symbols;
    struct sorted_array by_address;
    struct ivmap found;
    struct ivmap gaps; /* between functions, each as far as it has been seen to reach */
};

static u64 start_of(const void *layout, struct cursor entry)
{
    GElf_Sym symbol;
    take_symbol(layout, &entry, &symbol);
    return symbol.st_value;
}

struct lookup *lookup_open(int fd, const struct build_id *id)
{
    struct elffile *file = elffile_open(fd);
    struct build_id own = file ? elffile_build_id(file) : (struct build_id){0};
    if (!file || !build_id_equal(&own, id)) {
        elffile_close(file);
        return NULL;
    }
    struct lookup *lookup = xcalloc(1, sizeof *lookup);
    enum elf_grade grade = elffile_grade(file);
    GElf_Shdr header;
    lookup->layout = *elffile_layout(file);
    if (grade == ELF_FOREIGN || elffile_symbol_count(file) <= HELD_COUNT_MAX ||
        !symbols_of_section(file, section_of_type(file, SHT_SYMTAB, &header), &lookup->symbols)) {
        lookup->complete = elffile_symbols(file, &lookup->held);
        symtab_finish(&lookup->held);
        elffile_close(file);
        return lookup;
    }
    elffile_spare_descriptor(file);
    lookup->file = file;
    lookup->complete = grade != ELF_PARTIAL;
    lookup->by_address = (struct sorted_array){
        .entries = section_window(file, &header, 0),
        .entry_size = symbol_entry_size(&lookup->layout),
        .key_of = start_of,
        .context = &lookup->layout,
    };
    return lookup;
}

void lookup_close(struct lookup *lookup)
{
    if (!lookup)
        return;
    for (const struct interval *function = ivmap_from(&lookup->found, 0); function;
         function = ivmap_from(&lookup->found, function->end))
        free(function->value);
    ivmap_free(&lookup->found);
    ivmap_free(&lookup->gaps);
    sorted_free(&lookup->by_address);
    symbols_release(&lookup->symbols);
    elffile_close(lookup->file);
    symtab_free(&lookup->held);
    free(lookup);
}

const struct elf_layout *lookup_layout(const struct lookup *lookup)
{
    return &lookup->layout;
}

bool lookup_is_complete(const struct lookup *lookup)
{
    return lookup->complete;
}

static const struct interval *read_function(struct lookup *lookup, u64 address)
{
    GElf_Sym symbol;
    struct cursor entry = sorted_find(&lookup->by_address, address);
    take_symbol(&lookup->layout, &entry, &symbol);
    u64 end = symbol.st_value + symbol.st_size;
    if (address >= end && address < UINT64_MAX)
        ivmap_put(&lookup->gaps, (struct interval){.start = end, .end = address + 1});
    /* Only a damaged file has functions that overlap. */
    const struct interval *next = ivmap_from(&lookup->found, symbol.st_value);
    if (address >= end || (next && next->start < end))
        return NULL;
    const char *name = symbols_name(&lookup->symbols, symbol.st_name);
    if (!name)
        return NULL;
    ivmap_put(&lookup->found, (struct interval){symbol.st_value, end, 0, xstrdup(name)});
    return ivmap_find(&lookup->found, address);
}

const char *lookup_find(struct lookup *lookup, u64 address, u64 *start)
{
    if (!lookup->file) {
        const struct symtab_entry *entry = symtab_find(&lookup->held, address);
        *start = entry ? entry->start : 0;
        return entry ? symtab_name(&lookup->held, entry) : NULL;
    }
    const struct interval *function = ivmap_find(&lookup->found, address);
    if (!function && !ivmap_find(&lookup->gaps, address))
        function = read_function(lookup, address);
    *start = function ? function->start : 0;
    return function ? function->value : NULL;
}

const struct ivmap *lookup_found(const struct lookup *lookup)
{
    return &lookup->found;
}

struct elffile *lookup_file(struct lookup *lookup)
{
    return lookup->file;
}
