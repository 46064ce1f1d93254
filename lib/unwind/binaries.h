/* The store's binaries as the unwinder sees them, each opened once per build-id.
 * Start with only `store` set, which is borrowed. It owns what it returns. */
#pragma once

#include "base/intern.h"
#include "cfi/table.h"
#include "tasks/tasks.h"

/* Exported functions that mark a place in a binary that may be stripped. */
enum landmark {
    LANDMARK_START_MAIN,
    LANDMARK_PTHREAD_CREATE,
    LANDMARK_PYTHON_EVAL,
    LANDMARK_COUNT
};

struct binary {
    struct cfi_table *table;
    u64 landmarks[LANDMARK_COUNT];
    bool searched[LANDMARK_COUNT];
};

struct binaries {
    const char *store;
    struct intern ids;
    struct binary **by_id;
    size_t capacity;
};

/* NULL if the image has no build-id, or the store no entry that we can read. */
struct binary *binaries_find(struct binaries *binaries, const struct image *image);
void binaries_free(struct binaries *binaries);

/* The landmark's address as linked, or 0. */
u64 binary_landmark(struct binary *binary, enum landmark landmark);
