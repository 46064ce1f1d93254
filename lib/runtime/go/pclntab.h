/* Go's own table of functions, which stripping leaves in place. Go 1.16 and later. */
#pragma once

#include "symbols/elf/elffile.h"

struct pclntab {
    u64 count;
    u64 text_start;
    u8 quantum;     /* the unit of distances between instructions */
    bool has_flags; /* so that `sets_sp` is known for every function */
    /* The rest is the reader's own. */
    u32 magic;
    size_t field_size;
    struct window index; /* pairs of an entry and a record's offset */
    struct window records;
    struct window names;
    struct window programs;
};

struct pclntab_function {
    u64 start;
    u64 size;
    const char *name; /* valid until the next call */
    bool sets_sp;     /* to a value that its program does not describe */
    u32 program;      /* for pclntab_program */
};

/* False, with nothing to close, unless the file has such a table. It borrows the file. */
bool pclntab_open(struct pclntab *table, struct elffile *file);
void pclntab_close(struct pclntab *table);

/* For `index` from 0 to `count`, in address order. False for a damaged entry. */
bool pclntab_function(struct pclntab *table, u64 index, struct pclntab_function *function);

/* How far a function has moved its stack pointer, as pairs of varints: a zigzag change of that
 * depth, from -1, and the number of quanta for which it then holds. It is given without its
 * closing zero, and is valid until the next call. Empty if the function has none. */
struct cursor pclntab_program(struct pclntab *table, const struct pclntab_function *function);
