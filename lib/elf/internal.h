/* What the files of this module share. */
#pragma once

#include <gelf.h>
#include <time.h>

#include "base/cursor.h"
#include "elf/elffile.h"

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
    int fd;      /* -1 for a file in memory */
    void *image; /* that file's bytes */
    u64 size;
    struct timespec written;
    u64 load_bias; /* of one that was read from a process */
    struct elf_layout layout;
    size_t names_index; /* of the section that holds section names */
};

/* An ELF symbol table with its strings. */
struct elf_symbols {
    Elf_Data *entries;
    size_t count;
    struct cursor strings;
};

const char *section_name(struct elffile *file, const GElf_Shdr *header);
Elf_Scn *section_named(struct elffile *file, const char *name, GElf_Shdr *header);
Elf_Scn *section_of_type(struct elffile *file, u32 type, GElf_Shdr *header);
/* NULL if it is empty, too large or unreadable. */
Elf_Data *section_data(Elf_Scn *section);
bool segment_of_type(struct elffile *file, u32 type, GElf_Phdr *header);
/* The file's bytes from a linked address on, at most `size` and never past their segment. */
Elf_Data *data_at_address(struct elffile *file, u64 address, u64 size, Elf_Type type);

bool symbols_of_section(struct elffile *file, Elf_Scn *section, struct elf_symbols *symbols);
/* The dynamic symbols, found as the loader finds them. */
bool symbols_of_segment(struct elffile *file, struct elf_symbols *symbols);
/* The symbol's name, or NULL if it has none or is out of range. */
const char *symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *symbol);

void add_dynamic_symbols(struct elffile *file, struct symtab *table);
void add_plt_symbols(struct elffile *file, struct symtab *table);
void add_go_symbols(struct elffile *file, struct symtab *table);
