/* The names that are nearest to one that was not found. Case counts for nothing, nor '-' for '_'.
 */
#pragma once

#include "base/base.h"

enum {
    NEAREST_KEPT = 3
};

/* Zero but for the first two. It borrows `wanted`, and owns the rest. */
struct nearest {
    const char *wanted;
    bool only_close; /* keep only what may be a slip, or holds the wanted name */
    struct {
        char *name;
        size_t distance;
    } best[NEAREST_KEPT];
};

void nearest_offer(struct nearest *nearest, const char *name);
/* "'a' or 'b'", or "" for none; the caller frees it. It leaves `nearest` empty. */
char *nearest_take(struct nearest *nearest);
