/* Turns libdw's description of a frame into a row. Private to this module. */
#pragma once

#include <elfutils/libdw.h>

#include "base/intern.h"
#include "symbols/cfi/row.h"

/* Room for the largest row. Zeroed whole, so that equal rows are equal bytes. */
union cfi_draft {
    struct cfi_row row;
    u8 room[sizeof(struct cfi_row) + CFI_REGISTERS * sizeof(struct cfi_rule)];
};

/* Completes a draft, and returns the pool's copy. */
const struct cfi_row *cfi_keep_row(const struct cfi_arch *arch, struct cfi_row *row,
                                   struct intern *pool);

/* Never NULL. Rows and their expressions live in `pool`, where equal ones are shared. */
const struct cfi_row *cfi_decode(const struct cfi_arch *arch, Dwarf_CFI *source, u64 address,
                                 struct intern *pool);

/* A row that has a kind and nothing else. */
const struct cfi_row *cfi_bare_row(enum cfi_row_kind kind, struct intern *pool);

/* The row of code that has only pushed `pushed` bytes since it was called. */
const struct cfi_row *cfi_stub_row(const struct cfi_arch *arch, s32 pushed, struct intern *pool);
