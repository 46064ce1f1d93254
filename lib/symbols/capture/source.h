/* A binary whose symbols are to be kept, and the search for its debug file. */
#pragma once

#include "os/gate.h"
#include "symbols/elf/elffile.h"
#include "symbols/store/store.h"

enum {
    DEBUG_CANDIDATES_MAX = 6
};

/* The holder closes the files. */
struct symbol_source {
    struct build_id id;
    enum store_part part; /* STORE_ELF, STORE_VDSO, or STORE_KALLSYMS with no file */
    struct elffile *file;
    struct elffile *candidates[DEBUG_CANDIDATES_MAX]; /* for its separate debug file */
    size_t candidate_count;
};

/* Adds the candidates behind a gate, which may be NULL, for the binary that is at `path` there. */
void debugfile_search(struct symbol_source *source, struct gate *gate, const char *path);
/* The candidate that belongs to the binary and has that section, or NULL. */
struct elffile *debugfile_choose(const struct symbol_source *source, const char *section);
