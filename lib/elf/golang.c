/* Names from Go's own line table, which stripping leaves in place. Go 1.16 and later. */
#include "elf/internal.h"

/* The first word of the table, by the release that introduced its layout. */
#define GO_1_16 0xfffffffaU
#define GO_1_18 0xfffffff0U
#define GO_1_20 0xfffffff1U

enum {
    GO_NAME_LENGTH_MAX = 4096
};

struct go_table {
    struct cursor names;
    struct cursor functions; /* pairs of an entry and a record's offset, then the records */
    u64 count;
    u64 text_start;
    size_t field_size;
};

static u64 take_word(struct cursor *in, size_t size)
{
    return size == 8 ? cursor_u64(in) : cursor_u32(in);
}

static struct cursor from_offset(struct cursor in, u64 offset)
{
    cursor_take(&in, offset);
    return in;
}

static bool read_header(struct elffile *file, struct cursor whole, struct go_table *go)
{
    struct cursor in = whole;
    u32 magic = cursor_u32(&in);
    cursor_take(&in, 3);
    size_t word = cursor_u8(&in);
    if ((magic != GO_1_16 && magic != GO_1_18 && magic != GO_1_20) || (word != 4 && word != 8))
        return false;
    bool relative = magic != GO_1_16;
    go->count = take_word(&in, word);
    take_word(&in, word); /* the number of source files */
    go->text_start = relative ? take_word(&in, word) : 0;
    go->field_size = relative ? 4 : word;
    go->names = from_offset(whole, take_word(&in, word));
    cursor_take(&in, 3 * word); /* the tables of units, files and line programs */
    go->functions = from_offset(whole, take_word(&in, word));

    /* Where the linker left the start to a relocation, it is that of .text, unless C code that
     * an outside linker added comes first: then the table stops short of the section's end. */
    struct elf_section text;
    if (relative && !go->text_start) {
        enum {
            PADDING_MAX = 64
        };
        struct cursor last = go->functions;
        cursor_array(&last, go->count, 2 * go->field_size);
        if (!elffile_extent(file, ".text", &text) || text.size - cursor_u32(&last) > PADDING_MAX)
            return false;
        go->text_start = text.address;
    }
    return !in.bad;
}

void add_go_symbols(struct elffile *file, struct symtab *table)
{
    struct elf_section section;
    struct go_table go;
    if (!elffile_section(file, ".gopclntab", &section) &&
        !elffile_section(file, ".data.rel.ro.gopclntab", &section))
        return;
    if (!read_header(file, cursor_of(section.data, section.size), &go))
        return;
    struct cursor in = go.functions;
    u64 start = take_word(&in, go.field_size);
    for (u64 i = 0; i < go.count && !in.bad && table->names.size < SECTION_SIZE_MAX; i++) {
        struct cursor record = from_offset(go.functions, take_word(&in, go.field_size));
        u64 end = take_word(&in, go.field_size);
        cursor_take(&record, go.field_size);
        struct cursor names = from_offset(go.names, cursor_u32(&record));
        const char *name = cursor_string(&names);
        if (name && !record.bad && end > start)
            symtab_add(table, go.text_start + start, end - start, name,
                       strnlen(name, GO_NAME_LENGTH_MAX));
        start = end;
    }
}
