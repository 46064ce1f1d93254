/* Tells code with no symbols apart by function, from the ranges of its binary's unwind table. Set
 * `store`, which is borrowed, and zero the rest. */
#pragma once

#include "base/buildid.h"
#include "base/intern.h"

struct nameless {
    const char *store;
    struct intern ids;
    struct nameless_binary *binaries; /* by the index in `ids` */
    size_t capacity;
};

/* The linked address of the function at that offset in the binary, or 0. */
u64 nameless_start(struct nameless *nameless, const struct build_id *id, u64 offset);
void nameless_free(struct nameless *nameless);
