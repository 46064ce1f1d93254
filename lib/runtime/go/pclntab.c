#include "runtime/go/pclntab.h"

#include <elf.h>

/* The first word of the table, by the release that introduced its layout. */
#define GO_1_16 0xfffffffaU
#define GO_1_18 0xfffffff0U
#define GO_1_20 0xfffffff1U

enum {
    HEADER_SIZE_MAX = 8 + 8 * 8,
    RECORD_SIZE_MAX = 48,
    NAME_LENGTH_MAX = 4096,
    PROGRAM_SIZE_MAX = 64 << 10,
    STRIDE = 4096,
    FLAG_SETS_SP = 2,
    /* In words: */
    HEADER_TEXT = 2,  /* after the first eight bytes, from 1.18 to 1.25 */
    MODULE_TEXT = 22, /* in the runtime's record of the module */
};

static u64 take_word(struct cursor *in, size_t size)
{
    return size == 8 ? cursor_u64(in) : cursor_u32(in);
}

static struct window part_of(const struct window *whole, u64 offset, size_t stride)
{
    if (offset > whole->size)
        return (struct window){0};
    return window_of(whole->contents, whole->start + offset, whole->size - offset, stride);
}

/* What the loader will put at `address`, less the load address; or 0. */
static u64 relocated(struct elffile *file, u64 address)
{
    struct window all = elffile_window(file, ".rela.dyn", WINDOW_IN_SEQUENCE);
    if (!all.size)
        all = elffile_window(file, ".rela", WINDOW_IN_SEQUENCE);
    Elf64_Rela entry = {0};
    for (u64 at = 0; at < all.size && entry.r_offset != address; at += sizeof entry) {
        struct cursor in = window_at(&all, at, sizeof entry);
        cursor_copy(&in, &entry, sizeof entry);
    }
    window_release(&all);
    return entry.r_offset == address ? (u64)entry.r_addend : 0;
}

/* Not every linker writes a relocated pointer into the file as well. */
static u64 pointer_in(struct elffile *file, const char *section, u64 offset, size_t word)
{
    struct elf_section extent;
    struct window window = elffile_window(file, section, WINDOW_SCATTERED);
    struct cursor in = window_at(&window, offset, word);
    u64 value = take_word(&in, word);
    window_release(&window);
    if (value || in.bad || word != 8 || !elffile_extent(file, section, &extent))
        return value;
    return relocated(file, extent.address + offset);
}

static bool is_header(struct cursor in)
{
    u32 magic = cursor_u32(&in);
    u16 padding = cursor_u16(&in);
    u8 quantum = cursor_u8(&in), word = cursor_u8(&in);
    return (magic == GO_1_16 || magic == GO_1_18 || magic == GO_1_20) && !padding &&
           (quantum == 1 || quantum == 2 || quantum == 4) && (word == 4 || word == 8);
}

static bool read_header(struct pclntab *table, struct elffile *file, const char *section,
                        struct window *contents, u64 offset)
{
    struct window whole = part_of(contents, offset, 0);
    struct cursor in = window_at(contents, offset, HEADER_SIZE_MAX);
    if (!is_header(in))
        return false;
    *table = (struct pclntab){.magic = cursor_u32(&in)};
    cursor_u16(&in);
    table->quantum = cursor_u8(&in);
    size_t word = cursor_u8(&in);
    bool relative = table->magic != GO_1_16;
    table->has_flags = relative;
    table->field_size = relative ? 4 : word;
    table->count = take_word(&in, word);
    cursor_take(&in, (relative ? 2 : 1) * word); /* the number of source files, and the text */
    table->names = part_of(&whole, take_word(&in, word), STRIDE);
    cursor_take(&in, 2 * word); /* the tables of units and files */
    table->programs = part_of(&whole, take_word(&in, word), WINDOW_SCATTERED);
    table->index = table->records = part_of(&whole, take_word(&in, word), STRIDE);
    if (in.bad || !table->count || table->count >= table->index.size / (2 * table->field_size))
        return false;
    if (!relative)
        return true;
    table->text_start = pointer_in(file, ".go.module", MODULE_TEXT * word, word);
    if (!table->text_start)
        table->text_start = pointer_in(file, section, offset + 8 + HEADER_TEXT * word, word);
    return table->text_start;
}

static bool open_in(struct pclntab *table, struct elffile *file, const char *section, bool search)
{
    struct window contents = elffile_window(file, section, WINDOW_IN_SEQUENCE);
    bool found = false;
    for (u64 at = 0; !found && at < contents.size && (search || !at); at += 8)
        found = read_header(table, file, section, &contents, at);
    window_release(&contents);
    return found;
}

bool pclntab_open(struct pclntab *table, struct elffile *file)
{
    /* Before 1.26, an outside linker merges a relocatable table with other data. */
    return open_in(table, file, ".gopclntab", false) ||
           open_in(table, file, ".data.rel.ro.gopclntab", false) ||
           (elffile_has(file, ".go.buildinfo") && open_in(table, file, ".data.rel.ro", true));
}

void pclntab_close(struct pclntab *table)
{
    window_release(&table->index);
    window_release(&table->records);
    window_release(&table->names);
    window_release(&table->programs);
}

bool pclntab_function(struct pclntab *table, u64 index, struct pclntab_function *function)
{
    size_t field = table->field_size;
    struct cursor in = window_at(&table->index, index * 2 * field, 3 * field);
    u64 start = take_word(&in, field), offset = take_word(&in, field), end = take_word(&in, field);
    struct cursor record = window_at(&table->records, offset, RECORD_SIZE_MAX);
    cursor_take(&record, field);
    u32 name = cursor_u32(&record);
    cursor_take(&record, 8); /* the size of its arguments, and its call of deferreturn */
    u32 program = cursor_u32(&record);
    cursor_take(&record, (table->magic == GO_1_20 ? 20 : 16) + 1); /* its lines, and its kind */
    u8 flags = cursor_u8(&record);
    *function = (struct pclntab_function){
        .start = table->text_start + start,
        .size = end - start,
        .name = window_string(&table->names, name, NAME_LENGTH_MAX),
        .sets_sp = flags & FLAG_SETS_SP,
        .program = program,
    };
    return !in.bad && !record.bad && function->name && end > start &&
           function->start + function->size > function->start;
}

struct cursor pclntab_program(struct pclntab *table, const struct pclntab_function *function)
{
    for (size_t size = 64; function->program && size <= PROGRAM_SIZE_MAX; size *= 4) {
        struct cursor in = window_at(&table->programs, function->program, size);
        const u8 *start = in.at;
        in.end = start + MIN(size, cursor_left(&in));
        while (cursor_uleb(&in))
            cursor_uleb(&in);
        if (!in.bad)
            return cursor_of(start, (size_t)(in.at - start) - 1);
    }
    return cursor_of(NULL, 0);
}
