/* Works out the row of code that has none, by following its instructions to a return and watching
 * what they do to the stack. */
#pragma once

#include "base/intern.h"
#include "base/ivmap.h"
#include "symbols/cfi/instruction.h"

/* `code` maps addresses to bytes: an interval's lie `offset` past its `value`. `after_call` says
 * that `address` is a return address. Never NULL: the kind is CFI_CALL or CFI_MISSING. */
const struct cfi_row *cfi_infer(const struct cfi_arch *arch, const struct ivmap *code, u64 address,
                                bool after_call, struct intern *pool);

/* Gives the instruction at `*address`, and advances that. */
typedef struct instruction cfi_fetch(void *source, const struct cfi_arch *arch, u64 *address);

/* The same for code with no bounds that we know, from a compiler whose frame pointer, where it sets
 * one up, points at a frame record. */
const struct cfi_row *cfi_infer_method(const struct cfi_arch *arch, cfi_fetch *fetch, void *source,
                                       u64 address, bool after_call, struct intern *pool);
