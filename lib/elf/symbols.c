/* Finds a file's function symbols, wherever it keeps them. */
#include <lzma.h>

#include "elf/internal.h"

enum {
    NAME_LENGTH_MAX = 64 << 10,
    MINI_DEBUG_SIZE_MAX = 256 << 20,
};

bool symbols_of_section(struct elffile *file, Elf_Scn *section, struct elf_symbols *symbols)
{
    GElf_Shdr header;
    Elf_Data *entries = section_data(section);
    if (!entries || !gelf_getshdr(section, &header))
        return false;
    Elf_Data *strings = section_data(elf_getscn(file->elf, header.sh_link));
    if (!strings)
        return false;
    *symbols = (struct elf_symbols){
        .entries = entries,
        .count = entries->d_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT),
        .strings = cursor_of(strings->d_buf, strings->d_size),
    };
    return true;
}

const char *symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *symbol)
{
    if (index >= symbols->count || !gelf_getsym(symbols->entries, (int)index, symbol))
        return NULL;
    struct cursor in = symbols->strings;
    cursor_take(&in, symbol->st_name);
    in = cursor_slice(&in, MIN(cursor_left(&in), NAME_LENGTH_MAX));
    const char *name = cursor_string(&in);
    return name && *name ? name : NULL;
}

/* The bytes from a symbol to the end of its section; 0 unless that section holds code. */
static u64 room_in_code(struct elffile *file, const GElf_Sym *symbol)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_getscn(file->elf, symbol->st_shndx);
    if (!section || !gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
        return 0;
    u64 skip = symbol->st_value - header.sh_addr;
    return skip < header.sh_size ? header.sh_size - skip : 0;
}

static enum symbol_rank rank_of(const GElf_Sym *symbol)
{
    if (GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE)
        return RANK_LABEL;
    int binding = GELF_ST_BIND(symbol->st_info);
    return binding == STB_WEAK ? RANK_WEAK : binding == STB_LOCAL ? RANK_LOCAL : RANK_GLOBAL;
}

/* Assembly code often has labels with no type. Those of the assembler and the linker, which mark
 * data or the bounds of a section, name nothing. */
static bool is_code_label(struct elffile *file, const GElf_Sym *symbol, const char *name)
{
    return name[0] != '$' && name[0] != '.' && strncmp(name, "__start_", 8) != 0 &&
           strncmp(name, "__stop_", 7) != 0 &&
           (symbol->st_size || GELF_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT) &&
           room_in_code(file, symbol);
}

/* Only in a full table is it safe to let a symbol with no size reach to the next one. */
static void add_symbols(struct elffile *file, const struct elf_symbols *symbols, bool full,
                        struct symtab *table)
{
    for (size_t i = 1; i < symbols->count && table->names.size < SECTION_SIZE_MAX; i++) {
        GElf_Sym symbol;
        const char *name = symbols_get(symbols, i, &symbol);
        if (!name || symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        if (type != STT_FUNC && type != STT_GNU_IFUNC &&
            !(type == STT_NOTYPE && is_code_label(file, &symbol, name)))
            continue;
        if (file->layout.machine == EM_ARM)
            symbol.st_value &= ~1ULL; /* the mark of Thumb code */
        u64 size = symbol.st_size || !full ? symbol.st_size : room_in_code(file, &symbol);
        struct symtab_entry *entry = symtab_add(table, symbol.st_value, size, name, strlen(name));
        entry->rank = rank_of(&symbol);
        entry->open_ended = !symbol.st_size;
    }
}

static bool add_table(struct elffile *file, u32 type, bool full, struct symtab *table)
{
    GElf_Shdr header;
    struct elf_symbols symbols;
    size_t before = table->count;
    if (symbols_of_section(file, section_of_type(file, type, &header), &symbols))
        add_symbols(file, &symbols, full, table);
    return table->count > before;
}

void add_dynamic_symbols(struct elffile *file, struct symtab *table)
{
    GElf_Shdr header;
    struct elf_symbols symbols;
    if (section_of_type(file, SHT_DYNSYM, &header))
        add_table(file, SHT_DYNSYM, false, table);
    else if (symbols_of_segment(file, &symbols))
        add_symbols(file, &symbols, false, table);
}

static bool unpack_xz(const struct elf_section *packed, struct buf *out)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MINI_DEBUG_SIZE_MAX, 0);
    stream.next_in = packed->data;
    stream.avail_in = packed->size;
    while (status == LZMA_OK && out->size < MINI_DEBUG_SIZE_MAX) {
        buf_grow(out, 64 << 10);
        stream.next_out = out->data + out->size;
        stream.avail_out = out->capacity - out->size;
        status = lzma_code(&stream, LZMA_FINISH);
        out->size = out->capacity - stream.avail_out;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

/* MiniDebugInfo is a packed ELF file that holds the functions that .dynsym lacks. */
static void add_mini_debug_info(struct elffile *file, struct symtab *table)
{
    struct elf_section packed;
    struct buf image = {0};
    struct elffile *inner = NULL;
    if (elffile_section(file, ".gnu_debugdata", &packed) && unpack_xz(&packed, &image))
        inner = elffile_from_memory(image.data, image.size);
    buf_free(&image);
    if (inner)
        add_table(inner, SHT_SYMTAB, true, table);
    elffile_close(inner);
}

/* `strip -x` and `strip -K` leave a table, but no static function in it. */
static bool has_local_function(struct elffile *file)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    struct elf_symbols symbols;
    if (!symbols_of_section(file, section_of_type(file, SHT_SYMTAB, &header), &symbols))
        return false;
    for (size_t i = 1; i < symbols.count; i++)
        if (symbols_get(&symbols, i, &symbol) &&
            symbol.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC))
            return true;
    return false;
}

bool elffile_symbols(struct elffile *file, struct symtab *table)
{
    enum elf_grade grade = elffile_grade(file);
    bool full = grade == ELF_FOREIGN ? has_local_function(file) : grade != ELF_PARTIAL;
    bool has_table = add_table(file, SHT_SYMTAB, full, table);
    if (grade != ELF_FOREIGN)
        return full;
    if (!full) {
        add_dynamic_symbols(file, table);
        add_mini_debug_info(file, table);
    }
    if (!has_table)
        add_go_symbols(file, table);
    add_plt_symbols(file, table);
    return full;
}

size_t elffile_symbol_count(struct elffile *file)
{
    GElf_Shdr header;
    bool found = section_of_type(file, SHT_SYMTAB, &header) && header.sh_entsize && header.sh_size;
    return found ? header.sh_size / header.sh_entsize - 1 : 0;
}
