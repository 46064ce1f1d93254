/* Names for ranges of code. Zero is empty; the table owns its names. */
#pragma once

#include "base/buf.h"

/* Which of several names for one address is shown: the highest. */
enum symbol_rank {
    RANK_LABEL,
    RANK_WEAK,
    RANK_LOCAL,
    RANK_GLOBAL,
};

struct symtab_entry {
    u64 start;
    u64 size;
    u32 name; /* an offset in `names` */
    u8 rank;
    bool open_ended; /* its size is only a bound: it ends where the next symbol begins */
    u8 origin;       /* 0, or which table of a file has its name instead: see functions.h */
};

struct symtab {
    struct symtab_entry *entries;
    size_t count;
    size_t capacity;
    struct buf names; /* an ELF string table */
};

/* Copies the name. The result is valid until the next change, and has RANK_GLOBAL. */
struct symtab_entry *symtab_add(struct symtab *table, u64 start, u64 size, const char *name,
                                size_t name_length);
/* By their starts. Equal ones keep their order. */
void symtab_sort(struct symtab *table);
/* Sorts the entries and makes them disjoint: aliases become one, and an inner symbol cuts the one
 * around it. Needed before symtab_find. */
void symtab_finish(struct symtab *table);
const struct symtab_entry *symtab_find(const struct symtab *table, u64 address);
void symtab_free(struct symtab *table);

static inline const char *symtab_name(const struct symtab *table, const struct symtab_entry *entry)
{
    return (const char *)table->names.data + entry->name;
}
