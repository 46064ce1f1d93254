/* Makes symbols disjoint as they pass in address order: aliases become one, and an inner symbol
 * cuts the one around it. */
#pragma once

#include "symbols/elf/symtab.h"

/* Set the first three, and leave the rest zero. */
struct sweep {
    /* The name need last only until the next call. NULL if it cannot be read. */
    const char *(*name_of)(void *context, const struct symtab_entry *entry);
    void (*emit)(void *context, const struct symtab_entry *piece);
    void *context;

    struct symtab_entry pending; /* the best so far at the latest address */
    u64 covered;
    u64 at;
    struct symtab_entry *open; /* begun and not ended, the innermost last */
    size_t depth;
    size_t capacity;
};

void sweep_add(struct sweep *sweep, const struct symtab_entry *entry);
/* Emits the rest, and frees what it holds. */
void sweep_finish(struct sweep *sweep);
