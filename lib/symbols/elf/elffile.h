/* Reads ELF files of any class. The file is read and never mapped, so its owner may truncate it
 * meanwhile. What a function returns belongs to the elffile, which one thread uses at a time. */
#pragma once

#include "base/buildid.h"
#include "symbols/elf/symtab.h"
#include "symbols/io/contents.h"

struct elffile;

/* A PT_LOAD program header. */
struct elf_segment {
    u64 address;
    u64 offset;
    u64 file_size;
    u64 memory_size;
    u32 flags; /* PF_X and so on */
};

enum {
    ELF_SEGMENTS_MAX = 32
};

/* All that turns a mapping's file offset into a symbol's address. */
struct elf_layout {
    bool is_64_bit;
    bool has_interpreter;
    u16 type;    /* ET_ */
    u16 machine; /* EM_ */
    u64 entry;
    struct elf_segment segments[ELF_SEGMENTS_MAX];
    size_t segment_count;
};

struct elf_section {
    const u8 *data; /* unpacked */
    u64 size;
    u64 address;
};

/* What a file's symbols are worth. */
enum elf_grade {
    ELF_FOREIGN,  /* not written by us */
    ELF_PARTIAL,  /* from a stripped file, or cut down: a better source may turn up */
    ELF_COMPLETE, /* from a full symbol table */
    ELF_JIT,
};

/* Takes over `fd`, which may be negative. NULL, with `fd` closed, unless it is an ELF file in this
 * machine's byte order. */
struct elffile *elffile_open(int fd);
/* Copies the bytes. */
struct elffile *elffile_from_memory(const void *data, size_t size);
/* What is left of a file that is loaded at `start`: its build-id, dynamic symbols and call frame
 * information. `memory` is /proc/PID/mem, and is borrowed. */
struct elffile *elffile_from_process(int memory, u64 start);
void elffile_close(struct elffile *file);
/* For a file that stays open long: see contents_spare_descriptor. Its DWARF cannot be read then. */
void elffile_spare_descriptor(struct elffile *file);
/* Whether it was written to since it was opened, so that what was read may be of two files. */
bool elffile_changed(const struct elffile *file);

const struct elf_layout *elffile_layout(const struct elffile *file);
/* Size 0 if it has no build-id note. */
struct build_id elffile_build_id(struct elffile *file);
/* The build-id, or else a hash of the contents. */
struct build_id elffile_identity(struct elffile *file);
enum elf_grade elffile_grade(struct elffile *file);
/* False for a separate debug file, whose segments have lost their offsets with their contents. */
bool elffile_has_code(struct elffile *file);
/* Whether it has a section of that name with contents, which are not read. */
bool elffile_has(struct elffile *file, const char *name);

/* Reads the whole of a section. False if there is none, or it has no contents that can be read. */
bool elffile_section(struct elffile *file, const char *name, struct elf_section *section);
/* The same without reading the contents: `data` is NULL. */
bool elffile_extent(struct elffile *file, const char *name, struct elf_section *section);
/* A view of the contents, for a section that may be large. The caller releases it. Empty if there
 * are none, or if they are compressed. */
struct window elffile_window(struct elffile *file, const char *name, size_t stride);

/* The same by linked address: at most `size` bytes, and never past their segment. */
struct window elffile_window_at(struct elffile *file, u64 address, u64 size, size_t stride);
/* False unless all of them can be read. */
bool elffile_read(struct elffile *file, u64 address, void *out, size_t size);

/* What a runtime reads from its own binaries. Either function may be NULL, and each is offered
 * every file. */
struct elf_reader {
    /* Adds the names of a file that has no function in .symtab. */
    void (*symbols)(struct elffile *file, struct symtab *table);
    /* A section of the store's unwind part, and what writes its contents; false if the file is not
     * this runtime's. It takes the place of .debug_frame and of the code that has no rows. */
    const char *section;
    bool (*unwind)(struct elffile *file, struct buf *out);
};

/* For the whole program. Call it before any thread is started. */
void elffile_add_reader(const struct elf_reader *reader);

/* Adds the functions of .symtab, or else of .dynsym, MiniDebugInfo and a runtime's table, and
 * the PLT stubs as NAME@plt. True if the file has a full symbol table. */
bool elffile_symbols(struct elffile *file, struct symtab *table);
/* The address of a function of .symtab or .dynsym, or 0. It reads every name. */
u64 elffile_function(struct elffile *file, const char *name);
/* The number of entries in .symtab. */
size_t elffile_symbol_count(struct elffile *file);

/* The name in .gnu_debuglink, or NULL; and the checksum of a whole file, which it must match. */
const char *elffile_debuglink(struct elffile *file, u32 *crc);
u32 elffile_crc(struct elffile *file);

/* The address that the code at a file offset was linked for. False outside every segment. */
bool elf_layout_address(const struct elf_layout *layout, u64 offset, u64 *address);
/* Whether `id` could be the content hash of a file of this size. */
bool elf_hash_fits_size(const struct build_id *id, u64 size);
/* The build-id in a run of ELF notes, such as /sys/kernel/notes; size 0 if there is none. */
struct build_id elf_notes_build_id(const void *notes, size_t size, size_t alignment);
