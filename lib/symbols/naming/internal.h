/* What the files of this module share. Each struct is empty when zero, and owns its contents. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "symbols/elf/elffile.h"
#include "symbols/elf/source.h"
#include "symbols/naming/symbolize.h"
#include "symbols/store/lookup.h"

/* A function that covers an address. */
struct hit {
    const char *name; /* NULL if there is none; else at an address that no other function shares */
    u64 start;
};

static inline struct hit hit_in(const struct symtab *table, u64 address)
{
    const struct symtab_entry *entry = symtab_find(table, address);
    return entry ? (struct hit){symtab_name(table, entry), entry->start} : (struct hit){0};
}

/* kallsyms.c */

struct kallsyms_index {
    struct contents file;
    struct window text;
    struct stretch *stretches;
    size_t count;
    size_t capacity;
    struct ivmap found; /* values are the names */
};

/* Takes over `fd`, which may be negative. Returns the address of the symbol `anchor`, or 0. */
u64 kallsyms_index_open(struct kallsyms_index *index, int fd, const char *anchor);
/* After the name's NUL comes its module, such as "[ext4]", or an empty string. */
struct hit kallsyms_index_find(struct kallsyms_index *index, u64 address);
void kallsyms_index_close(struct kallsyms_index *index);

/* kernel.c */

#define KERNEL_MODULE "[kernel.kallsyms]"

struct kernel_names {
    bool loaded;
    struct kallsyms_index table;
    u64 slide; /* from a recorded address to the one in `table` */
    const struct image *image;
    struct ivmap programs; /* from KSYMBOL records: values are strings of `program_names` */
    struct intern program_names;
    u32 generation; /* changes with `programs` */
};

/* `mapping` is the one that holds the address, or NULL. Sets `module` if the name tells it. */
struct hit kernel_find(struct kernel_names *names, const char *store, const struct process *kernel,
                       const struct interval *mapping, u64 address, const char **module);
void kernel_apply(struct kernel_names *names, const struct record *record);
void kernel_free(struct kernel_names *names);

/* late.c */

struct late_sources {
    const struct symbolize_options *options;
    bool scanned;
    struct late_file *files;
    size_t file_count;
    size_t file_capacity;
    u64 dead_servers; /* a bit for each of $DEBUGINFOD_URLS */
    bool matched;     /* some file of --symbols has been of use */
    bool missed;
};

/* The best file with the image's build-id, or NULL. The caller closes it. */
struct elffile *late_open(struct late_sources *late, const struct image *image, bool need_dwarf);
/* The same for a file that is known only by its id. */
struct elffile *late_open_id(struct late_sources *late, const struct build_id *id);
/* Warns if --symbols was needed, and of no use. */
void late_free(struct late_sources *late);

/* debuginfod.c: the file from the first server that has it, or from the user's store. */
struct elffile *debuginfod_open(const struct build_id *id, const char *name, u64 *dead_servers);

/* binary.c: all that is known under one build-id. */

struct known_binary {
    struct elf_layout layout; /* no segments while it is unknown */
    struct lookup *stored;    /* NULL if the store has nothing */
    bool complete;
    bool asked_late;
    struct symtab late;
    struct elffile *debug, *supplement;
    struct source_index *source; /* NULL without debug info */
};

void binary_load(struct known_binary *binary, const char *store, const struct image *image);
/* Adds what the late sources have, once. `mapping` is one of the image. */
void binary_load_late(struct known_binary *binary, struct late_sources *late,
                      const struct interval *mapping);
void binary_unload(struct known_binary *binary);
