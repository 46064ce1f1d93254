/* Fills the store on a thread of its own, so that a large binary does not stall the stream.
 * Later stages that need an entry wait for it: see store_promise. */
#pragma once

#include "elf/elffile.h"
#include "store/store.h"

enum {
    DEBUG_CANDIDATES_MAX = 6
};

/* A binary, and the files that may be its separate debug file. The holder closes them. */
struct symbol_source {
    struct build_id id;
    enum store_part part; /* STORE_ELF, STORE_VDSO, or STORE_KALLSYMS with no file */
    struct elffile *file;
    struct elffile *candidates[DEBUG_CANDIDATES_MAX];
    size_t candidate_count;
};

struct keeper;

/* `store` is borrowed. */
struct keeper *keeper_new(const char *store);
/* From now on call frame information is written at once, because stackwalk does not wait. */
void keeper_hurry_unwind(struct keeper *keeper);
/* Whether the store has all that any file could give for this id. */
bool keeper_has_all(const struct keeper *keeper, const struct build_id *id);
/* Adds the symbols that a perf.data file carries, if any. `fd` is borrowed. */
void keeper_extract(struct keeper *keeper, int fd);
/* Takes over the source's files. */
void keeper_add(struct keeper *keeper, const struct symbol_source *source);
/* Waits for the entries, and frees the keeper. Returns the first failure. */
int keeper_finish(struct keeper *keeper, struct error *err);

/* debugfile.c */

/* Adds the candidates under `root` (a descriptor) for the binary that is at `path` there. */
void debugfile_search(struct symbol_source *source, int root, const char *path);
/* The candidate that belongs to the binary and has that section, or NULL. */
struct elffile *debugfile_choose(const struct symbol_source *source, const char *section);
