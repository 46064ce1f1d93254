/* Where the probes go in a file that defines malloc. */
#pragma once

#include "base/base.h"
#include "record/bpf/heap_protocol.h"

struct probe {
    u64 offset; /* in the file */
    enum heap_role role;
};

/* It owns both. */
struct allocator {
    int fd;
    struct probe *probes; /* those that are hit most come first */
    size_t count;
    size_t capacity;
};

/* Takes over `fd`. NULL if the file has no allocator. A library must export malloc; of a program,
 * the full symbol table is searched too. */
struct allocator *allocator_open(int fd, bool is_program);
void allocator_close(struct allocator *allocator);
