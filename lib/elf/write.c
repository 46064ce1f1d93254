#include "elf/write.h"

#include "elf/bare.h"
#include "elf/image.h"
#include "elf/internal.h"

#if defined(__aarch64__)
#define HOST_MACHINE EM_AARCH64
#else
#define HOST_MACHINE EM_X86_64
#endif

/* An image with the buffers that its sections borrow. */
struct draft {
    struct elf_image image;
    struct buf note;
    struct buf symbols;
    struct buf strings;
    struct buf code;
    u8 grade;
};

static void add_note(struct draft *draft, const struct build_id *id)
{
    u32 header[] = {sizeof "GNU", id->size, NT_GNU_BUILD_ID};
    buf_add(&draft->note, header, sizeof header);
    buf_add(&draft->note, "GNU", sizeof "GNU");
    buf_add(&draft->note, id->bytes, id->size);
    buf_align(&draft->note, 4);
    elf_image_add(&draft->image, ".note.gnu.build-id", SHT_NOTE, draft->note.data,
                  draft->note.size);
}

static GElf_Shdr *add_extent(struct draft *draft, const char *name, u64 address, u64 size)
{
    GElf_Shdr *header = elf_image_add(&draft->image, name, SHT_NOBITS, NULL, size);
    header->sh_flags = SHF_ALLOC | SHF_EXECINSTR;
    header->sh_addr = address;
    return header;
}

/* The index of the first section that covers the address, or 0. */
static u16 section_at(const struct elf_image *image, u64 address)
{
    for (size_t i = 1; i < image->count; i++)
        if ((image->headers[i].sh_flags & SHF_EXECINSTR) &&
            address - image->headers[i].sh_addr < image->headers[i].sh_size)
            return (u16)i;
    return 0;
}

static void add_table(struct draft *draft, const char *name, u32 type, u64 size, size_t strings)
{
    GElf_Shdr *header = elf_image_add(&draft->image, name, type, draft->symbols.data, size);
    header->sh_link = (u32)strings;
    header->sh_info = 1;
    header->sh_addralign = 8;
    header->sh_entsize = draft->image.layout->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static void add_symbols(struct draft *draft, const struct symtab *table)
{
    struct elf_image *image = &draft->image;
    elf_image_symbol(image, &draft->symbols, &(GElf_Sym){0});
    size_t null_size = draft->symbols.size;
    buf_u8(&draft->strings, 0);
    for (size_t i = 0; i < table->count; i++) {
        const struct symtab_entry *entry = &table->entries[i];
        GElf_Sym symbol = {
            .st_name = (u32)draft->strings.size,
            .st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
            .st_shndx = section_at(image, entry->start),
            .st_value = entry->start,
            .st_size = entry->size,
        };
        if (!symbol.st_shndx)
            continue;
        /* In address order, names pack well and are read in sequence. */
        const char *name = symtab_name(table, entry);
        buf_add(&draft->strings, name, strlen(name) + 1);
        elf_image_symbol(image, &draft->symbols, &symbol);
    }
    size_t strings = image->count;
    elf_image_add(image, ".strtab", SHT_STRTAB, draft->strings.data, draft->strings.size);
    add_table(draft, ".symtab", SHT_SYMTAB, draft->symbols.size, strings);
    /* Without a .dynsym, perf pairs the file with the original and mixes their section numbers. */
    add_table(draft, ".dynsym", SHT_DYNSYM, null_size, strings);
}

static int finish(struct draft *draft, int fd, enum elf_grade grade)
{
    draft->grade = (u8)grade;
    elf_image_add(&draft->image, GRADE_SECTION, SHT_PROGBITS, &draft->grade, 1);
    int status = elf_image_write(&draft->image, fd);
    buf_free(&draft->note);
    buf_free(&draft->symbols);
    buf_free(&draft->strings);
    buf_free(&draft->code);
    return status;
}

int elf_write_symbols(int fd, const struct elf_layout *layout, const struct build_id *id,
                      const struct symtab *table, enum elf_grade grade)
{
    struct draft draft = {.image.layout = layout};
    add_note(&draft, id);
    /* Older perf finds a symbol's file offset from its section, and newer from its segment. */
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct elf_segment *segment = &layout->segments[i];
        if (segment->flags & PF_X)
            add_extent(&draft, ".text", segment->address, segment->memory_size)->sh_offset =
                segment->offset;
    }
    add_symbols(&draft, table);
    return finish(&draft, fd, grade);
}

int elf_write_jit(int fd, const struct build_id *id, const struct symtab *table)
{
    u64 end = 1;
    for (size_t i = 0; i < table->count; i++)
        end = MAX(end, table->entries[i].start + table->entries[i].size);
    struct elf_layout layout = {
        .is_64_bit = true,
        .type = ET_DYN,
        .machine = HOST_MACHINE,
        .segments = {{.file_size = end, .memory_size = end, .flags = PF_R | PF_X}},
        .segment_count = 1,
    };
    return elf_write_symbols(fd, &layout, id, table, ELF_JIT);
}

static void add_contents(struct draft *draft, const char *name, const struct elf_section *section)
{
    GElf_Shdr *header =
        elf_image_add(&draft->image, name, SHT_PROGBITS, section->data, section->size);
    header->sh_addr = section->address;
    header->sh_flags = section->address ? SHF_ALLOC : 0;
}

static bool copy_section(struct draft *draft, struct elffile *file, const char *name)
{
    struct elf_section section;
    if (!file || !elffile_section(file, name, &section))
        return false;
    add_contents(draft, name, &section);
    return true;
}

/* With no section headers, the loader's index leads to the frames. */
static void copy_frames_by_segment(struct draft *draft, struct elffile *file)
{
    enum {
        RELATIVE_32_BITS = 0x1b
    };
    GElf_Phdr segment;
    if (!segment_of_type(file, PT_GNU_EH_FRAME, &segment))
        return;
    Elf_Data *index = data_at_address(file, segment.p_vaddr, segment.p_filesz, ELF_T_BYTE);
    struct cursor in = index ? cursor_of(index->d_buf, index->d_size) : cursor_of(NULL, 0);
    cursor_u8(&in);
    u8 encoding = cursor_u8(&in);
    cursor_u16(&in);
    u64 address = segment.p_vaddr + 4 + (u64)(s64)(s32)cursor_u32(&in);
    if (!index || in.bad || encoding != RELATIVE_32_BITS)
        return;
    Elf_Data *frames = data_at_address(file, address, SECTION_SIZE_MAX, ELF_T_BYTE);
    if (!frames)
        return;
    in = cursor_of(frames->d_buf, frames->d_size);
    while (cursor_take(&in, cursor_u32(&in)) && cursor_left(&in) >= 4 &&
           memcmp(in.at, "\0\0\0", 4) != 0)
        continue;
    add_contents(draft, ".eh_frame_hdr",
                 &(struct elf_section){index->d_buf, index->d_size, segment.p_vaddr});
    u64 size = MIN(frames->d_size - cursor_left(&in) + 4, frames->d_size);
    add_contents(draft, ".eh_frame", &(struct elf_section){frames->d_buf, size, address});
}

int elf_write_unwind(int fd, struct elffile *file, struct elffile *debug, const struct build_id *id)
{
    static const char *const extents[] = {".text",    ".init",    ".fini", ".plt",
                                          ".plt.sec", ".plt.got", ".iplt"};
    struct draft draft = {.image.layout = &file->layout};
    struct elf_section extent;
    add_note(&draft, id);
    for (size_t i = 0; i < COUNT_OF(extents); i++)
        if (elffile_extent(file, extents[i], &extent))
            add_extent(&draft, extents[i], extent.address, extent.size);
    if (elffile_extent(file, ".gopclntab", &extent) ||
        elffile_extent(file, ".data.rel.ro.gopclntab", &extent))
        add_extent(&draft, ".gopclntab", extent.address, extent.size)->sh_flags = SHF_ALLOC;
    else
        elffile_bare_code(file, &draft.code);
    if (draft.code.size)
        elf_image_add(&draft.image, BARE_CODE_SECTION, SHT_PROGBITS, draft.code.data,
                      draft.code.size);

    if (copy_section(&draft, file, ".eh_frame"))
        copy_section(&draft, file, ".eh_frame_hdr");
    else
        copy_frames_by_segment(&draft, file);
    if (!copy_section(&draft, file, ".debug_frame"))
        copy_section(&draft, debug, ".debug_frame");

    struct symtab table = {0};
    add_dynamic_symbols(file, &table);
    add_symbols(&draft, &table);
    symtab_free(&table);
    return finish(&draft, fd, ELF_PARTIAL);
}
