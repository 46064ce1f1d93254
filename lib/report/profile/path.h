/* A row as its functions, root first, and the rows that come to the same path. */
#pragma once

#include "report/profile/profile.h"

enum path_style {
    PATH_ORIGIN = 1 << 0,    /* begin with the trace's label */
    PATH_THREAD = 1 << 1,    /* then the thread's name, or its group's */
    PATH_MARKER = 1 << 2,    /* end a wait with [blocked] or [runnable] */
    PATH_BY_LABEL = 1 << 3,  /* functions that look alike are one */
    PATH_TO_WAITER = 1 << 4, /* end a wait at the user code that waited, not in the scheduler */
    PATH_LEAF_FIRST = 1 << 5,
    PATH_ALTERNATIVES = 1 << 6, /* the rows of other events have paths too */
};

struct path {
    const u32 *functions;
    u32 depth;
    u32 id; /* its place before any sorting */
    double weight;
    double base_weight;
};

/* It owns its arrays, and the paths' functions. */
struct paths {
    struct path *all; /* in the order first seen */
    size_t count;
    u32 *of_row; /* ids, for the rows that have weight */
    struct intern table;
};

/* Whether PATH_THREAD adds anything: folded stacks alone begin with their own first frame. */
bool path_has_roots(const struct profile *profile);
struct paths paths_of(const struct profile *profile, unsigned style);
void paths_free(struct paths *paths);

/* How many functions both begin with. */
size_t path_shared_depth(const struct path *a, const struct path *b);
/* Puts paths that begin alike together, each before those that continue it. */
void path_sort_by_prefix(struct path *paths, size_t count);
