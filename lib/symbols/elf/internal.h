/* What the files of this module share. */
#pragma once

#include <gelf.h>
#include <time.h>

#include "base/cursor.h"
#include "symbols/elf/elffile.h"

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define ELF_HOST_DATA ELFDATA2LSB
#else
#define ELF_HOST_DATA ELFDATA2MSB
#endif

/* A section of the store's files that holds their grade, as one byte. */
#define GRADE_SECTION ".perfpipe"

/* No section is read or unpacked past this size. */
#define SECTION_SIZE_MAX (1ULL << 30)

struct elffile {
    Elf *elf;
    struct contents contents;
    u8 *front;    /* of a packed file: its headers, and all that libelf sees of it */
    void **loans; /* what its functions have returned */
    size_t loan_count;
    size_t loan_capacity;
    struct cursor section_names;
    struct timespec written;
    u64 load_bias; /* of one that was read from a process */
    struct elf_layout layout;
};

/* An ELF symbol table with its strings. Zero is empty. */
struct elf_symbols {
    struct elffile *file;
    struct window entries;
    size_t count;
    struct window strings;
};

const char *section_name(struct elffile *file, const GElf_Shdr *header);
Elf_Scn *section_named(struct elffile *file, const char *name, GElf_Shdr *header);
Elf_Scn *section_of_type(struct elffile *file, u32 type, GElf_Shdr *header);
/* Makes libelf give the plain bytes of a section with SHF_COMPRESSED. */
bool section_unpack(struct elffile *file, Elf_Scn *section);
/* Its bytes as they are in the file. */
struct window section_window(struct elffile *file, const GElf_Shdr *header, size_t stride);
bool segment_of_type(struct elffile *file, u32 type, GElf_Phdr *header);
/* A word as wide as the file's addresses. */
u64 take_address(const struct elffile *file, struct cursor *in);

bool symbols_of_section(struct elffile *file, Elf_Scn *section, struct elf_symbols *symbols);
/* The dynamic symbols, found as the loader finds them. */
bool symbols_of_segment(struct elffile *file, struct elf_symbols *symbols);
void take_symbol(const struct elf_layout *layout, struct cursor *in, GElf_Sym *symbol);
/* False if it is out of range. */
bool symbols_entry(struct elf_symbols *symbols, size_t index, GElf_Sym *symbol);
/* The name at that offset in the strings, valid until the next call; NULL if it is empty. */
const char *symbols_name(struct elf_symbols *symbols, u32 offset);
void symbols_release(struct elf_symbols *symbols);

static inline size_t symbol_entry_size(const struct elf_layout *layout)
{
    return layout->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* Ends with NULL. */
const struct elf_reader *const *elf_readers(void);
void add_plt_symbols(struct elffile *file, struct symtab *table);
