/* Lays out and writes an ELF file whose segments describe another file. Used by write.c only. */
#pragma once

#include <gelf.h>

#include "symbols/elf/elffile.h"
#include "symbols/io/output.h"

enum {
    IMAGE_SECTIONS_MAX = ELF_SEGMENTS_MAX + 24
};

struct elf_image {
    const struct elf_layout *layout;
    struct output_run run; /* where the open section's contents go */
    GElf_Shdr headers[IMAGE_SECTIONS_MAX];
    size_t count;
    struct buf names;
};

/* Borrows the layout and the output. */
void elf_image_begin(struct elf_image *image, const struct elf_layout *layout,
                     struct output *output);
/* Adds a section, and returns its header for the caller to adjust. Unless it is NOBITS, write its
 * contents to `run` and then close it. */
GElf_Shdr *elf_image_open(struct elf_image *image, const char *name, u32 type);
void elf_image_close(struct elf_image *image, GElf_Shdr *header);
/* Opens, writes and closes a section. */
GElf_Shdr *elf_image_add(struct elf_image *image, const char *name, u32 type, const void *data,
                         u64 size);
/* Leaves the open section `size` bytes, to be written to the returned run alongside later ones. */
struct output_run elf_image_reserve(struct elf_image *image, u64 size);
/* Appends a symbol in the image's class. */
void elf_image_symbol(const struct elf_image *image, struct output_run *out,
                      const GElf_Sym *symbol);
/* Writes the headers and finishes the output. Returns 0 or a negative errno. */
int elf_image_end(struct elf_image *image);
