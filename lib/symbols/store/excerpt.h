/* The part of a kallsyms file that names some addresses. Each function that is kept ends where it
 * did: the next one, unless that is kept too, is written as "_etext", which names nothing. */
#pragma once

#include "base/map.h"
#include "symbols/io/contents.h"
#include "symbols/io/output.h"

/* The keys of `addresses` are those of a boot in which the symbol `anchor` was at `anchored_at`. */
int kallsyms_write_excerpt(struct contents *whole, const struct map *addresses, const char *anchor,
                           u64 anchored_at, struct output *out);
