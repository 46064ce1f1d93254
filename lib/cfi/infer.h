/* Works out the row of code that has none, by following its instructions to a return and watching
 * what they do to the stack. Private to this module. */
#pragma once

#include "base/intern.h"
#include "base/ivmap.h"
#include "cfi/row.h"

/* `code` maps addresses to bytes: an interval's lie `offset` past its `value`. `after_call` says
 * that `address` is a return address. Never NULL: the kind is CFI_CALL or CFI_MISSING. */
const struct cfi_row *cfi_infer(const struct cfi_arch *arch, const struct ivmap *code, u64 address,
                                bool after_call, struct intern *pool);
