/* Looks up the made-up addresses of names/log.h in a store. */
#pragma once

#include "runtime/merge/journal.h"
#include "runtime/runtime.h"

/* Zero but for `store`, which is borrowed, to begin. */
struct frame_names {
    const char *store;
    bool listed;
    struct frame_file *files; /* the newest first */
    size_t file_count;
    size_t file_capacity;
};

struct frame_name {
    u64 start; /* of the range that the function has */
    const struct runtime *runtime;
    const char *text; /* not terminated, and valid until the next call */
    size_t size;
};

bool frame_names_find(struct frame_names *names, u64 address, struct frame_name *name);
void frame_names_free(struct frame_names *names);
