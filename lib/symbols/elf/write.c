#include "symbols/elf/write.h"

#include "symbols/elf/bare.h"
#include "symbols/elf/frames.h"
#include "symbols/elf/functions.h"
#include "symbols/elf/image.h"

#if defined(__aarch64__)
#define HOST_MACHINE EM_AARCH64
#else
#define HOST_MACHINE EM_X86_64
#endif

static void begin(struct elf_image *image, struct output *out, const struct elf_layout *layout,
                  const struct build_id *id, enum elf_grade grade)
{
    struct buf note = {0};
    u32 header[] = {sizeof "GNU", id->size, NT_GNU_BUILD_ID};
    buf_add(&note, header, sizeof header);
    buf_add(&note, "GNU", sizeof "GNU");
    buf_add(&note, id->bytes, id->size);
    buf_align(&note, 4);
    elf_image_begin(image, layout, out);
    elf_image_add(image, ".note.gnu.build-id", SHT_NOTE, note.data, note.size);
    elf_image_add(image, GRADE_SECTION, SHT_PROGBITS, &(u8){(u8)grade}, 1);
    buf_free(&note);
}

static GElf_Shdr *add_extent(struct elf_image *image, const char *name, u64 address, u64 size)
{
    GElf_Shdr *header = elf_image_open(image, name, SHT_NOBITS);
    header->sh_flags = SHF_ALLOC | SHF_EXECINSTR;
    header->sh_addr = address;
    header->sh_size = size;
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

/* A symbol table and its strings, which grow side by side. */
struct table_writer {
    struct elf_image *image;
    struct functions *functions;
    u64 least_size;
    struct output_run entries;
    size_t room;
    u64 strings_start;
};

static void add_symbol(void *context, const struct symtab_entry *entry)
{
    struct table_writer *writer = context;
    struct elf_image *image = writer->image;
    u64 name_offset = output_position(&image->run) - writer->strings_start;
    GElf_Sym symbol = {
        .st_name = (u32)name_offset,
        .st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
        .st_shndx = section_at(image, entry->start),
        .st_value = entry->start,
        .st_size = entry->size,
    };
    if (!symbol.st_shndx || entry->size < writer->least_size || !writer->room ||
        name_offset >= SECTION_SIZE_MAX / 2 || image->run.output->status < 0)
        return;
    const char *name = functions_name(writer->functions, entry);
    if (!name)
        return;
    /* In address order, names pack well and are read in sequence. */
    output_add(&image->run, name, strlen(name) + 1);
    elf_image_symbol(image, &writer->entries, &symbol);
    writer->room--;
}

static void describe_table(const struct elf_image *image, GElf_Shdr *table,
                           const GElf_Shdr *strings)
{
    table->sh_link = (u32)(strings - image->headers);
    table->sh_info = 1;
    table->sh_addralign = 8;
    table->sh_entsize = symbol_entry_size(image->layout);
}

static void add_symbols(struct elf_image *image, struct functions *functions, u64 least_size)
{
    struct function_census census;
    functions_count(functions, image->layout, &census);
    size_t entry_size = symbol_entry_size(image->layout);
    /* A function that is cut by an inner one takes two entries. */
    size_t room = census.total + MIN(census.total, 256 + census.total / 32);

    GElf_Shdr *table = elf_image_open(image, ".symtab", SHT_SYMTAB);
    struct output_run entries = elf_image_reserve(image, (room + 1) * entry_size);
    GElf_Shdr *strings = elf_image_open(image, ".strtab", SHT_STRTAB);
    struct table_writer writer = {image, functions, least_size, entries, room, strings->sh_offset};
    elf_image_symbol(image, &writer.entries, &(GElf_Sym){0});
    output_add(&image->run, "", 1);
    functions_in_order(functions, &census, add_symbol, &writer);
    table->sh_size = output_position(&writer.entries) - table->sh_offset;
    output_run_end(&writer.entries);
    elf_image_close(image, strings);
    describe_table(image, table, strings);

    /* Without a .dynsym, perf pairs the file with the original and mixes their section numbers. */
    table = elf_image_add(image, ".dynsym", SHT_DYNSYM, &(GElf_Sym){0}, entry_size);
    describe_table(image, table, strings);
}

int elf_write_symbols(struct output *out, const struct elf_layout *layout,
                      const struct build_id *id, struct functions *functions, enum elf_grade grade,
                      u64 least_size)
{
    struct elf_image image;
    begin(&image, out, layout, id, grade);
    /* Older perf finds a symbol's file offset from its section, and newer from its segment. */
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct elf_segment *segment = &layout->segments[i];
        if (segment->flags & PF_X)
            add_extent(&image, ".text", segment->address, segment->memory_size)->sh_offset =
                segment->offset;
    }
    add_symbols(&image, functions, least_size);
    return elf_image_end(&image);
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
    struct functions functions = {.held = *table};
    return elf_write_symbols(&(struct output){.fd = fd}, &layout, id, &functions, ELF_JIT, 0);
}

static void add_contents(struct elf_image *image, const char *name, u64 address, struct window from)
{
    GElf_Shdr *header = elf_image_open(image, name, SHT_PROGBITS);
    output_copy(&image->run, &from);
    elf_image_close(image, header);
    header->sh_addr = address;
    header->sh_flags = address ? SHF_ALLOC : 0;
}

static bool copy_section(struct elf_image *image, struct elffile *file, const char *name)
{
    struct elf_section section;
    if (!file)
        return false;
    struct window plain = elffile_window(file, name, WINDOW_IN_SEQUENCE);
    if (plain.size && elffile_extent(file, name, &section))
        add_contents(image, name, section.address, plain);
    else if (elffile_section(file, name, &section))
        elf_image_add(image, name, SHT_PROGBITS, section.data, section.size);
    else
        return false;
    return true;
}

static void copy_frames(struct elf_image *image, struct elffile *file)
{
    struct elf_frames frames = elffile_frames(file, WINDOW_IN_SEQUENCE);
    if (frames.entries.size)
        add_contents(image, ".eh_frame", frames.entries_address, frames.entries);
    if (frames.index.size)
        add_contents(image, ".eh_frame_hdr", frames.index_address, frames.index);
}

static bool add_runtime_section(struct elf_image *image, struct elffile *file)
{
    struct buf contents = {0};
    const struct elf_reader *const *reader = elf_readers();
    for (; *reader && !((*reader)->unwind && (*reader)->unwind(file, &contents)); reader++)
        contents.size = 0;
    if (*reader)
        elf_image_add(image, (*reader)->section, SHT_PROGBITS, contents.data, contents.size);
    buf_free(&contents);
    return *reader;
}

int elf_write_unwind(struct output *out, struct elffile *file, struct elffile *debug,
                     const struct build_id *id, u64 code_max)
{
    static const char *const extents[] = {".text",    ".init",    ".fini", ".plt",
                                          ".plt.sec", ".plt.got", ".iplt"};
    struct elf_image image;
    struct elf_section extent;
    begin(&image, out, &file->layout, id, ELF_PARTIAL);
    for (size_t i = 0; i < COUNT_OF(extents); i++)
        if (elffile_extent(file, extents[i], &extent))
            add_extent(&image, extents[i], extent.address, extent.size);
    copy_frames(&image, file);
    if (add_runtime_section(&image, file))
        return elf_image_end(&image);
    GElf_Shdr *code = elf_image_open(&image, BARE_CODE_SECTION, SHT_PROGBITS);
    elffile_bare_code(file, code_max, &image.run);
    elf_image_close(&image, code);
    if (!copy_section(&image, file, ".debug_frame"))
        copy_section(&image, debug, ".debug_frame");
    return elf_image_end(&image);
}
