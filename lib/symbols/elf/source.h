/* Source lines and inlined calls, from DWARF. Strings belong to the index, until its next call. */
#pragma once

#include "symbols/elf/elffile.h"

enum {
    SOURCE_DEPTH_MAX = 64
};

struct source_frame {
    const char *function; /* mangled where the compiler says so; may be NULL */
    const char *file;     /* may be NULL */
    u32 line;             /* 0 if unknown */
};

struct source_index;

bool source_present(struct elffile *file);
/* The id of the file where dwz moved what this one shares with others; size 0 if there is none. */
struct build_id source_supplement(struct elffile *file);

/* Borrows both files; `supplement` may be NULL. NULL if there is no debug info. */
struct source_index *source_open(struct elffile *file, struct elffile *supplement);
void source_close(struct source_index *index);

/* The frames at a linked address, from the function that holds it to the innermost inlined one,
 * each with the line that it is at. Returns their number. */
size_t source_find(struct source_index *index, u64 address,
                   struct source_frame frames[SOURCE_DEPTH_MAX]);
