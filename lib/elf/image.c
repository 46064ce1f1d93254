#include "elf/image.h"

#include "base/file.h"
#include "elf/internal.h"

enum {
    ALIGNMENT = 8
};

GElf_Shdr *elf_image_add(struct elf_image *image, const char *name, u32 type, const void *data,
                         u64 size)
{
    if (!image->count) {
        image->count = 1;
        buf_u8(&image->names, 0);
    }
    image->contents[image->count] = data;
    GElf_Shdr *header = &image->headers[image->count++];
    *header = (GElf_Shdr){
        .sh_name = (u32)image->names.size,
        .sh_type = type,
        .sh_size = size,
        .sh_addralign = type == SHT_NOTE ? 4 : 1,
    };
    buf_add(&image->names, name, strlen(name) + 1);
    return header;
}

static void put_word(const struct elf_image *image, struct buf *out, u64 value)
{
    if (image->layout->is_64_bit)
        buf_u64(out, value);
    else
        buf_u32(out, (u32)value);
}

void elf_image_symbol(const struct elf_image *image, struct buf *out, const GElf_Sym *symbol)
{
    if (image->layout->is_64_bit) {
        buf_add(out, symbol, sizeof *symbol);
        return;
    }
    Elf32_Sym narrow = {symbol->st_name, (u32)symbol->st_value, (u32)symbol->st_size,
                        symbol->st_info, symbol->st_other,      symbol->st_shndx};
    buf_add(out, &narrow, sizeof narrow);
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

/* Appends the file header and the program headers; the section headers are to follow them.
 * Returns the offset after those. */
static u64 put_front(const struct elf_image *image, struct buf *out)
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
    return sections_at + image->count * section_size;
}

int elf_image_write(struct elf_image *image, int fd)
{
    static const u8 padding[ALIGNMENT];
    GElf_Shdr *names = elf_image_add(image, ".shstrtab", SHT_STRTAB, NULL, 0);
    names->sh_size = image->names.size;
    image->contents[image->count - 1] = image->names.data;

    struct buf front = {0};
    u64 offset = put_front(image, &front);
    for (size_t i = 0; i < image->count; i++) {
        if (image->contents[i]) {
            image->headers[i].sh_offset = offset + -offset % ALIGNMENT;
            offset = image->headers[i].sh_offset + image->headers[i].sh_size;
        }
        put_section(image, &front, &image->headers[i]);
    }

    int status = write_all(fd, front.data, front.size);
    offset = front.size;
    for (size_t i = 0; i < image->count && status == 0; i++) {
        const GElf_Shdr *header = &image->headers[i];
        if (!image->contents[i])
            continue;
        status = write_all(fd, padding, header->sh_offset - offset);
        if (status == 0)
            status = write_all(fd, image->contents[i], header->sh_size);
        offset = header->sh_offset + header->sh_size;
    }
    buf_free(&front);
    buf_free(&image->names);
    return status;
}
