/* Turns C++ and Rust symbols (both manglings) back into names. */
#pragma once

#include "base/buf.h"

/* Appends the name with its scope and template arguments, and without its return type, parameters,
 * hash or symbol version. Any other name is appended as it is. */
void demangle(struct buf *out, const char *symbol);
