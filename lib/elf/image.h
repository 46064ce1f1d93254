/* Lays out and writes an ELF file whose segments describe another file. Used by write.c only. */
#pragma once

#include <gelf.h>

#include "elf/elffile.h"

enum {
    IMAGE_SECTIONS_MAX = ELF_SEGMENTS_MAX + 24
};

/* Section contents are borrowed until elf_image_write. */
struct elf_image {
    const struct elf_layout *layout;
    GElf_Shdr headers[IMAGE_SECTIONS_MAX];
    const void *contents[IMAGE_SECTIONS_MAX];
    size_t count;
    struct buf names;
};

/* Adds a section, and returns its header for the caller to adjust. With no `data` it is NOBITS,
 * and keeps the sh_offset that the caller gives it. */
GElf_Shdr *elf_image_add(struct elf_image *image, const char *name, u32 type, const void *data,
                         u64 size);
/* Appends a symbol in the image's class. */
void elf_image_symbol(const struct elf_image *image, struct buf *out, const GElf_Sym *symbol);
/* Writes the file and frees the image. Returns 0 or a negative errno. */
int elf_image_write(struct elf_image *image, int fd);
