/* Finds a file's function symbols, wherever it keeps them. */
#include <lzma.h>

#include "base/text.h"
#include "symbols/elf/functions.h"

enum {
    NAME_LENGTH_MAX = 64 << 10,
    MINI_DEBUG_SIZE_MAX = 256 << 20,
};

bool symbols_of_section(struct elffile *file, Elf_Scn *section, struct elf_symbols *symbols)
{
    GElf_Shdr entries, strings;
    if (!section || !gelf_getshdr(section, &entries) ||
        !gelf_getshdr(elf_getscn(file->elf, entries.sh_link), &strings))
        return false;
    *symbols = (struct elf_symbols){
        .file = file,
        .entries = section_window(file, &entries, WINDOW_IN_SEQUENCE),
        .strings = section_window(file, &strings, WINDOW_SCATTERED),
    };
    symbols->count = symbols->entries.size / symbol_entry_size(&file->layout);
    return symbols->count && symbols->strings.size;
}

void take_symbol(const struct elf_layout *layout, struct cursor *in, GElf_Sym *symbol)
{
    Elf32_Sym narrow;
    if (layout->is_64_bit) {
        cursor_copy(in, symbol, sizeof *symbol);
        return;
    }
    cursor_copy(in, &narrow, sizeof narrow);
    *symbol = (GElf_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                         narrow.st_shndx, narrow.st_value, narrow.st_size};
}

bool symbols_entry(struct elf_symbols *symbols, size_t index, GElf_Sym *symbol)
{
    if (index >= symbols->count)
        return false;
    size_t size = symbol_entry_size(&symbols->file->layout);
    struct cursor in = window_at(&symbols->entries, index * size, size);
    take_symbol(&symbols->file->layout, &in, symbol);
    return !in.bad;
}

const char *symbols_name(struct elf_symbols *symbols, u32 offset)
{
    const char *name = window_string(&symbols->strings, offset, NAME_LENGTH_MAX);
    return name && *name ? name : NULL;
}

void symbols_release(struct elf_symbols *symbols)
{
    window_release(&symbols->entries);
    window_release(&symbols->strings);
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
static bool is_code_label(struct elf_symbols *symbols, const GElf_Sym *symbol)
{
    if ((!symbol->st_size && GELF_ST_VISIBILITY(symbol->st_other) != STV_DEFAULT) ||
        !room_in_code(symbols->file, symbol))
        return false;
    const char *name = symbols_name(symbols, symbol->st_name);
    return name && name[0] != '$' && name[0] != '.' && !starts_with(name, "__start_") &&
           !starts_with(name, "__stop_");
}

static bool is_function(struct elf_symbols *symbols, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    return symbol->st_name && symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           (type == STT_FUNC || type == STT_GNU_IFUNC ||
            (type == STT_NOTYPE && is_code_label(symbols, symbol)));
}

static struct symtab_entry entry_of(struct function_table *table, const GElf_Sym *symbol, u8 origin)
{
    u64 size = symbol->st_size || !table->full ? symbol->st_size
                                               : room_in_code(table->symbols.file, symbol);
    return (struct symtab_entry){
        .start = symbol->st_value,
        .size = MIN(size, UINT64_MAX - symbol->st_value),
        .name = symbol->st_name,
        .rank = rank_of(symbol),
        .open_ended = !symbol->st_size,
        .origin = origin,
    };
}

void functions_scan(struct functions *functions, u64 first, u64 last, function_visitor *visit,
                    void *context)
{
    for (size_t i = 0; i < functions->table_count; i++) {
        struct function_table *table = &functions->tables[i];
        const struct elf_layout *layout = &table->symbols.file->layout;
        size_t size = symbol_entry_size(layout);
        struct cursor in = cursor_of(NULL, 0);
        for (size_t index = 1; index < table->symbols.count; index++) {
            GElf_Sym symbol;
            if (cursor_left(&in) < size)
                in = window_at(&table->symbols.entries, index * size, size);
            take_symbol(layout, &in, &symbol);
            if (in.bad)
                break;
            if (layout->machine == EM_ARM)
                symbol.st_value &= ~1ULL; /* the mark of Thumb code */
            if (symbol.st_value - first > last - first || !is_function(&table->symbols, &symbol))
                continue;
            struct symtab_entry entry = entry_of(table, &symbol, (u8)(i + 1));
            visit(context, &entry);
        }
    }
    for (size_t i = 0; i < functions->held.count; i++)
        if (functions->held.entries[i].start - first <= last - first)
            visit(context, &functions->held.entries[i]);
}

const char *functions_name(struct functions *functions, const struct symtab_entry *entry)
{
    return entry->origin ? symbols_name(&functions->tables[entry->origin - 1].symbols, entry->name)
                         : symtab_name(&functions->held, entry);
}

/* NULL if the file has no such table. */
static struct function_table *add_table(struct functions *functions, struct elffile *file, u32 type,
                                        bool full)
{
    GElf_Shdr header;
    struct function_table table = {.full = full};
    Elf_Scn *section = section_of_type(file, type, &header);
    bool found = section ? symbols_of_section(file, section, &table.symbols)
                         : type == SHT_DYNSYM && symbols_of_segment(file, &table.symbols);
    if (!found || functions->table_count == FUNCTION_TABLES_MAX)
        return NULL;
    functions->tables[functions->table_count] = table;
    return &functions->tables[functions->table_count++];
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
static void add_mini_debug_info(struct functions *functions, struct elffile *file)
{
    struct elf_section packed;
    struct buf image = {0};
    struct elffile *inner = NULL;
    if (elffile_section(file, ".gnu_debugdata", &packed) && unpack_xz(&packed, &image))
        inner = elffile_from_memory(image.data, image.size);
    buf_free(&image);
    struct function_table *table = inner ? add_table(functions, inner, SHT_SYMTAB, true) : NULL;
    if (table)
        table->unpacked = inner;
    else
        elffile_close(inner);
}

/* `strip -x` and `strip -K` leave a table, but no static function in it. */
static bool has_function(struct elf_symbols *symbols, bool local)
{
    GElf_Sym symbol;
    for (size_t i = 1; symbols_entry(symbols, i, &symbol); i++)
        if (local ? symbol.st_name && symbol.st_info == GELF_ST_INFO(STB_LOCAL, STT_FUNC)
                  : is_function(symbols, &symbol))
            return true;
    return false;
}

bool functions_gather(struct functions *functions, struct elffile *file)
{
    enum elf_grade grade = elffile_grade(file);
    bool full = grade > ELF_PARTIAL;
    struct function_table *table = add_table(functions, file, SHT_SYMTAB, full);
    if (grade != ELF_FOREIGN)
        return full;
    if (table)
        full = table->full = has_function(&table->symbols, true);
    if (!full) {
        add_table(functions, file, SHT_DYNSYM, false);
        add_mini_debug_info(functions, file);
    }
    if (!table || !has_function(&table->symbols, false)) {
        for (const struct elf_reader *const *reader = elf_readers(); *reader; reader++)
            if ((*reader)->symbols)
                (*reader)->symbols(file, &functions->held);
    }
    add_plt_symbols(file, &functions->held);
    return full;
}

void functions_free(struct functions *functions)
{
    for (size_t i = 0; i < functions->table_count; i++) {
        symbols_release(&functions->tables[i].symbols);
        elffile_close(functions->tables[i].unpacked);
    }
    symtab_free(&functions->held);
    functions->table_count = 0;
}

struct copying {
    struct functions functions;
    struct symtab *table;
};

static void copy_function(void *context, const struct symtab_entry *entry)
{
    struct copying *copying = context;
    const char *name = functions_name(&copying->functions, entry);
    if (!name || copying->table->names.size >= SECTION_SIZE_MAX)
        return;
    struct symtab_entry *copy =
        symtab_add(copying->table, entry->start, entry->size, name, strlen(name));
    copy->rank = entry->rank;
    copy->open_ended = entry->open_ended;
}

bool elffile_symbols(struct elffile *file, struct symtab *table)
{
    struct copying copying = {.table = table};
    bool full = functions_gather(&copying.functions, file);
    functions_scan(&copying.functions, 0, UINT64_MAX, copy_function, &copying);
    functions_free(&copying.functions);
    return full;
}

static u64 function_in(struct elffile *file, u32 type, const char *name)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    struct elf_symbols symbols;
    size_t length = strlen(name);
    u64 address = 0;
    if (!symbols_of_section(file, section_of_type(file, type, &header), &symbols))
        return 0;
    /* In the store's files the names follow one another. */
    if (elffile_grade(file) != ELF_FOREIGN)
        symbols.strings.stride = WINDOW_IN_SEQUENCE;
    for (size_t i = 1; !address && symbols_entry(&symbols, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        const char *found = symbols_name(&symbols, symbol.st_name);
        if (found && strncmp(found, name, length) == 0 && (!found[length] || found[length] == '@'))
            address = symbol.st_value;
    }
    symbols_release(&symbols);
    return address;
}

u64 elffile_function(struct elffile *file, const char *name)
{
    u64 address = function_in(file, SHT_SYMTAB, name);
    return address ? address : function_in(file, SHT_DYNSYM, name);
}

size_t elffile_symbol_count(struct elffile *file)
{
    GElf_Shdr header;
    bool found = section_of_type(file, SHT_SYMTAB, &header) && header.sh_entsize && header.sh_size;
    return found ? header.sh_size / header.sh_entsize - 1 : 0;
}
