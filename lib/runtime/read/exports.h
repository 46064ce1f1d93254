/* The symbols that a loaded 64-bit binary exports, looked up in the process's own memory. That
 * works for a file that was replaced or deleted, and keeps none of its tables in ours. */
#pragma once

#include "runtime/read/memory.h"

struct exports {
    u64 base; /* of the ELF header. In every process, a symbol is equally far from it */
    u64 bias;
    u16 machine; /* EM_ */
    u64 symbols;
    u64 strings;
    u64 gnu_hash;
    u64 hash;
};

/* False if no such binary is at `base`, or, with memory->bad set, if it cannot be read. */
bool exports_open(struct exports *exports, struct memory *memory, u64 base);
/* The symbol's address in the process, or 0. */
u64 exports_find(const struct exports *exports, struct memory *memory, const char *name);
/* The same, with its size. */
u64 exports_function(const struct exports *exports, struct memory *memory, const char *name,
                     u64 *size);
