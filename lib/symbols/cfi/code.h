/* The instructions that a table has, wherever they are kept. Private to this module. */
#pragma once

#include "base/cursor.h"
#include "base/ivmap.h"

/* The bytes at an address of `piece`: at least an instruction's, unless the piece ends first. They
 * are valid until the next call. */
static inline struct cursor cfi_code_at(const struct interval *piece, u64 address)
{
    return cursor_of((const u8 *)piece->value + piece->offset + (address - piece->start),
                     piece->end - address);
}
