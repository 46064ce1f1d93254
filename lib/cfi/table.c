#include "cfi/table.h"

#include <gelf.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"
#include "cfi/decode.h"
#include "cfi/infer.h"
#include "elf/bare.h"

enum {
    ENTRY_CODE_SIZE = 64, /* _start, up to its last call */
    PLT_SECTIONS_MAX = 4,
};

struct plt {
    u64 start;
    u64 size;
    bool lazy; /* .plt itself, whose stubs push on their way to the resolver */
};

struct cfi_table {
    const struct cfi_arch *arch;
    Elf *elf;
    void *memory; /* under `elf`, unless that is a file */
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf;
    bool has_debug_frame;
    bool go;
    u64 entry;
    GElf_Phdr *loads;
    size_t load_count;
    size_t load_capacity;
    struct plt plts[PLT_SECTIONS_MAX];
    size_t plt_count;
    struct ivmap bare_code;
    struct map row_by_address;
    struct map inferred[2]; /* for interrupted code, and for return addresses */
    struct intern pool;
};

static void read_segments(struct cfi_table *table)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(table->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        GROW(table->loads, table->load_capacity, table->load_count + 1);
        table->loads[table->load_count++] = segment;
    }
}

static void read_bare_code(struct cfi_table *table, const Elf_Data *data)
{
    struct cursor in = data ? cursor_of(data->d_buf, data->d_size) : cursor_of(NULL, 0);
    while (cursor_left(&in)) {
        u64 start = cursor_u64(&in);
        u64 size = cursor_u64(&in);
        const void *bytes = cursor_take(&in, size);
        if (bytes)
            cfi_add_code(table, start, bytes, size);
    }
}

static void read_sections(struct cfi_table *table)
{
    size_t names;
    if (elf_getshdrstrndx(table->elf, &names) != 0)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(table->elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(table->elf, names, header.sh_name) : NULL;
        if (!name)
            continue;
        if (ends_with(name, "debug_frame"))
            table->has_debug_frame = true;
        else if (strcmp(name, BARE_CODE_SECTION) == 0)
            read_bare_code(table, elf_rawdata(section, NULL));
        else if (ends_with(name, ".gopclntab"))
            table->go = true;
        else if (starts_with(name, ".plt") && table->plt_count < PLT_SECTIONS_MAX)
            table->plts[table->plt_count++] =
                (struct plt){header.sh_addr, header.sh_size, strcmp(name, ".plt") == 0};
    }
}

/* Takes over `elf` and `memory`. */
static struct cfi_table *table_from(Elf *elf, void *memory)
{
    struct cfi_table *table = xcalloc(1, sizeof *table);
    table->elf = elf;
    table->memory = memory;
    GElf_Ehdr header;
    if (!elf || !gelf_getehdr(elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64)) {
        cfi_close(table);
        return NULL;
    }
    table->arch = header.e_machine == EM_X86_64 ? &cfi_x86_64 : &cfi_arm64;
    table->entry = header.e_entry;
    read_segments(table);
    read_sections(table);
    table->eh_frame = dwarf_getcfi_elf(elf);
    return table;
}

struct cfi_table *cfi_open(int fd)
{
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf)
        elf_cntl(elf, ELF_C_FDREAD);
    close(fd);
    return table_from(elf, NULL);
}

/* libdw reads call frame information only from an ELF file, so the bytes get one around them. */
struct cfi_table *cfi_from_eh_frame(const struct cfi_arch *arch, const void *data, size_t size,
                                    u64 address)
{
    struct wrapper {
        Elf64_Ehdr header;
        Elf64_Shdr sections[3];
        char names[16];
    } wrapper = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = arch->machine,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct wrapper, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .sections = {[1] = {.sh_type = SHT_STRTAB,
                            .sh_offset = offsetof(struct wrapper, names),
                            .sh_size = sizeof wrapper.names},
                     [2] = {.sh_name = 1,
                            .sh_type = SHT_PROGBITS,
                            .sh_addr = address,
                            .sh_offset = sizeof wrapper,
                            .sh_size = size}},
        .names = "\0.eh_frame",
    };
    struct buf file = {0};
    buf_add(&file, &wrapper, sizeof wrapper);
    buf_add(&file, data, size);
    buf_zeros(&file, 16); /* libdw reads a little past an entry that is cut short */
    elf_version(EV_CURRENT);
    return table_from(elf_memory((char *)file.data, file.size), file.data);
}

void cfi_close(struct cfi_table *table)
{
    if (!table)
        return;
    if (table->eh_frame)
        dwarf_cfi_end(table->eh_frame);
    dwarf_end(table->dwarf);
    elf_end(table->elf);
    ivmap_free(&table->bare_code);
    map_free(&table->row_by_address);
    map_free(&table->inferred[false]);
    map_free(&table->inferred[true]);
    intern_free(&table->pool);
    free(table->memory);
    free(table->loads);
    free(table);
}

const struct cfi_arch *cfi_table_arch(const struct cfi_table *table)
{
    return table->arch;
}

bool cfi_is_go(const struct cfi_table *table)
{
    return table->go;
}

bool cfi_address_of(const struct cfi_table *table, u64 offset, u64 *address)
{
    for (size_t i = 0; i < table->load_count; i++) {
        const GElf_Phdr *load = &table->loads[i];
        if (offset - load->p_offset < load->p_filesz) {
            *address = offset - load->p_offset + load->p_vaddr;
            return true;
        }
    }
    return false;
}

/* Opened at the first need, since libdw unpacks it whole. */
static Dwarf_CFI *debug_frame(struct cfi_table *table)
{
    if (table->has_debug_frame && !table->dwarf) {
        table->dwarf = dwarf_begin_elf(table->elf, DWARF_C_READ, NULL);
        table->has_debug_frame = table->dwarf;
    }
    return table->dwarf ? dwarf_getcfi(table->dwarf) : NULL;
}

/* What a lazy stub has pushed at this offset. The section opens with the resolver's stub. */
static s32 lazy_stub_pushed(const struct cfi_arch *arch, u64 offset)
{
    if (arch->machine == EM_AARCH64)
        return offset > 0 && offset < 32 ? 16 : 0;
    if (offset < 16)
        return offset < 6 ? 8 : 16;
    return offset % 16 < 11 ? 0 : 8;
}

static const struct cfi_row *find_row(struct cfi_table *table, u64 address)
{
    const struct cfi_arch *arch = table->arch;
    const struct cfi_row *row = cfi_decode(arch, table->eh_frame, address, false, &table->pool);
    if (row->kind == CFI_MISSING)
        row = cfi_decode(arch, debug_frame(table), address, table->go, &table->pool);
    if (row->kind != CFI_MISSING)
        return row;
    for (const struct plt *plt = table->plts; plt < table->plts + table->plt_count; plt++) {
        u64 offset = address - plt->start;
        if (offset < plt->size)
            return cfi_stub_row(arch, plt->lazy ? lazy_stub_pushed(arch, offset) : 0, &table->pool);
    }
    if (table->entry && address - table->entry < ENTRY_CODE_SIZE)
        return cfi_bare_row(CFI_OUTERMOST, &table->pool);
    return row;
}

const struct cfi_row *cfi_row_at(struct cfi_table *table, u64 address)
{
    struct map_slot *slot = map_put(&table->row_by_address, address);
    if (!slot->pointer)
        slot->pointer = (void *)find_row(table, address);
    return slot->pointer;
}

void cfi_add_code(struct cfi_table *table, u64 address, const void *bytes, size_t size)
{
    if (address + size > address)
        ivmap_put(&table->bare_code, (struct interval){address, address + size, 0, (void *)bytes});
}

const struct cfi_row *cfi_row_from_code(struct cfi_table *table, u64 address, bool after_call)
{
    struct map_slot *slot = map_put(&table->inferred[after_call], address);
    if (!slot->pointer)
        slot->pointer =
            (void *)cfi_infer(table->arch, &table->bare_code, address, after_call, &table->pool);
    return slot->pointer;
}

static u64 function_in(Elf *elf, Elf_Scn *section, size_t names, const char *name)
{
    size_t length = strlen(name);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        const char *found = elf_strptr(elf, names, symbol.st_name);
        if (found && strncmp(found, name, length) == 0 && (!found[length] || found[length] == '@'))
            return symbol.st_value;
    }
    return 0;
}

u64 cfi_function(const struct cfi_table *table, const char *name)
{
    u64 address = 0;
    for (Elf_Scn *section = NULL; !address && (section = elf_nextscn(table->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            address = function_in(table->elf, section, header.sh_link, name);
    }
    return address;
}
