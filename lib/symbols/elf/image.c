#include "symbols/elf/image.h"

#include "symbols/elf/internal.h"

enum {
    ALIGNMENT = 8,
};

void elf_image_begin(struct elf_image *image, const struct elf_layout *layout,
                     struct output *output)
{
    /* The headers come first, and are written last. A segment may have a section to itself. */
    size_t segments = layout->segment_count + 1;
    size_t sections = IMAGE_SECTIONS_MAX - ELF_SEGMENTS_MAX + layout->segment_count;
    u64 front = sizeof(Elf64_Ehdr) + segments * sizeof(Elf64_Phdr) + sections * sizeof(Elf64_Shdr);
    *image =
        (struct elf_image){.layout = layout, .run = output_run_from(output, front), .count = 1};
    buf_u8(&image->names, 0);
}

GElf_Shdr *elf_image_open(struct elf_image *image, const char *name, u32 type)
{
    static const u8 padding[ALIGNMENT];
    output_add(&image->run, padding, -output_position(&image->run) % ALIGNMENT);
    GElf_Shdr *header = &image->headers[image->count++];
    *header = (GElf_Shdr){
        .sh_name = (u32)image->names.size,
        .sh_type = type,
        .sh_offset = type == SHT_NOBITS ? 0 : output_position(&image->run),
        .sh_addralign = type == SHT_NOTE ? 4 : 1,
    };
    buf_add(&image->names, name, strlen(name) + 1);
    return header;
}

void elf_image_close(struct elf_image *image, GElf_Shdr *header)
{
    header->sh_size = output_position(&image->run) - header->sh_offset;
}

GElf_Shdr *elf_image_add(struct elf_image *image, const char *name, u32 type, const void *data,
                         u64 size)
{
    GElf_Shdr *header = elf_image_open(image, name, type);
    output_add(&image->run, data, size);
    elf_image_close(image, header);
    return header;
}

struct output_run elf_image_reserve(struct elf_image *image, u64 size)
{
    struct output_run reserved = image->run;
    image->run = output_run_from(reserved.output, output_position(&reserved) + size);
    return reserved;
}

static void put_word(const struct elf_image *image, struct buf *out, u64 value)
{
    if (image->layout->is_64_bit)
        buf_u64(out, value);
    else
        buf_u32(out, (u32)value);
}

void elf_image_symbol(const struct elf_image *image, struct output_run *out, const GElf_Sym *symbol)
{
    if (image->layout->is_64_bit) {
        output_add(out, symbol, sizeof *symbol);
        return;
    }
    Elf32_Sym narrow = {symbol->st_name, (u32)symbol->st_value, (u32)symbol->st_size,
                        symbol->st_info, symbol->st_other,      symbol->st_shndx};
    output_add(out, &narrow, sizeof narrow);
}

static void put_segment(const struct elf_image *image, struct buf *out, u32 type,
                        const struct elf_segment *segment)
{
    u64 words[] = {segment->offset, segment->address, segment->address, segment->file_size,
                   segment->memory_size};
    buf_u32(out, type);
    if (image->layout->is_64_bit)
        buf_u32(out, segment->flags);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        put_word(image, out, words[i]);
    if (!image->layout->is_64_bit)
        buf_u32(out, segment->flags);
    put_word(image, out, 1);
}

static void put_section(const struct elf_image *image, struct buf *out, const GElf_Shdr *header)
{
    buf_u32(out, header->sh_name);
    buf_u32(out, header->sh_type);
    put_word(image, out, header->sh_flags);
    put_word(image, out, header->sh_addr);
    put_word(image, out, header->sh_offset);
    put_word(image, out, header->sh_size);
    buf_u32(out, header->sh_link);
    buf_u32(out, header->sh_info);
    put_word(image, out, header->sh_addralign);
    put_word(image, out, header->sh_entsize);
}

/* Appends the file header and the program headers; the section headers are to follow them. */
static void put_front(const struct elf_image *image, struct buf *out)
{
    const struct elf_layout *layout = image->layout;
    bool wide = layout->is_64_bit;
    u16 header_size = wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    u16 segment_size = wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    u16 section_size = wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    u16 segment_count = (u16)(layout->segment_count + layout->has_interpreter);
    u64 sections_at = header_size + (u64)segment_count * segment_size;

    buf_puts(out, ELFMAG);
    buf_u8(out, wide ? ELFCLASS64 : ELFCLASS32);
    buf_u8(out, ELF_HOST_DATA);
    buf_u8(out, EV_CURRENT);
    buf_align(out, EI_NIDENT);
    buf_u16(out, layout->type);
    buf_u16(out, layout->machine);
    buf_u32(out, EV_CURRENT);
    put_word(image, out, layout->entry);
    put_word(image, out, header_size);
    put_word(image, out, sections_at);
    buf_u32(out, 0);
    u16 sizes[] = {header_size,  segment_size,      segment_count,
                   section_size, (u16)image->count, (u16)(image->count - 1)};
    buf_add(out, sizes, sizeof sizes);

    if (layout->has_interpreter)
        put_segment(image, out, PT_INTERP, &(struct elf_segment){.flags = PF_R});
    for (size_t i = 0; i < layout->segment_count; i++)
        put_segment(image, out, PT_LOAD, &layout->segments[i]);
}

int elf_image_end(struct elf_image *image)
{
    struct output *output = image->run.output;
    GElf_Shdr *names = elf_image_open(image, ".shstrtab", SHT_STRTAB);
    output_add(&image->run, image->names.data, image->names.size);
    elf_image_close(image, names);
    output_run_end(&image->run);

    struct buf front = {0};
    put_front(image, &front);
    for (size_t i = 0; i < image->count; i++)
        put_section(image, &front, &image->headers[i]);
    struct output_run run = output_run_from(output, 0);
    output_add(&run, front.data, front.size);
    output_run_end(&run);
    buf_free(&front);
    buf_free(&image->names);
    return output_finish(output);
}
