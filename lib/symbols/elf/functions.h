/* The functions of one or more ELF files, in address order. The large tables stay in their files,
 * which are borrowed, and are read a part at a time. Zero is empty. */
#pragma once

#include "symbols/elf/internal.h"

enum {
    FUNCTION_TABLES_MAX = 6
};

struct function_table {
    struct elf_symbols symbols;
    bool full; /* only then is it safe to let a symbol with no size reach to the next one */
    struct elffile *unpacked; /* the file, where it is our own */
};

struct functions {
    struct function_table tables[FUNCTION_TABLES_MAX];
    size_t table_count;
    struct symtab held; /* those that are in no table: PLT stubs, a runtime's */
};

/* Adds those of .symtab, or else of .dynsym, MiniDebugInfo and a runtime's table, and the PLT
 * stubs. True if the file has a full symbol table. */
bool functions_gather(struct functions *functions, struct elffile *file);
/* Gives a function that is reached by a lone jump the name of that jump. */
void functions_follow_jumps(struct functions *functions, struct elffile *file);
void functions_free(struct functions *functions);

typedef void function_visitor(void *context, const struct symtab_entry *entry);

/* Visits those that begin from `first` to `last`, aliases too, in no order. */
void functions_scan(struct functions *functions, u64 first, u64 last, function_visitor *visit,
                    void *context);
/* Valid until the next call. NULL if it cannot be read. */
const char *functions_name(struct functions *functions, const struct symtab_entry *entry);

/* order.c */

/* How many begin in each part of a layout's code. */
struct function_census {
    u64 first, last;
    unsigned shift; /* from a distance to its part */
    size_t total;
    u32 counts[1024];
};

void functions_count(struct functions *functions, const struct elf_layout *layout,
                     struct function_census *census);
/* Visits those that were counted in address order, made disjoint. */
void functions_in_order(struct functions *functions, const struct function_census *census,
                        function_visitor *visit, void *context);
