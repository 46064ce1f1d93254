/* The mappings that resolve has decided on, each to be written just before the sample that needs
 * it. */
#pragma once

#include "base/map.h"
#include "runtime/merge/code.h"
#include "stream/writer.h"

/* One mapping to write, before the `rank`th sample that has this time. */
struct insertion {
    u64 time;
    u32 rank;
    u32 next; /* 1 + the index of the next with this time */
    s32 pid;
    u64 start;
    u64 length;
    u64 offset;
    const struct jit_code *code; /* NULL to take a name back */
};

/* Zero is empty. It borrows the code. */
struct jit_plan {
    struct insertion *insertions;
    size_t count;
    size_t capacity;
    struct map by_time; /* to the index of the first left, with the samples seen in the top half */
    struct buf encoded;
};

void jit_plan_add(struct jit_plan *plan, struct insertion insertion);
/* Once all are added. */
void jit_plan_index(struct jit_plan *plan);
/* Give it the same stream's samples in their written order: it writes what must precede each. */
void jit_plan_write(struct jit_plan *plan, const struct record *sample, struct writer *writer);
void jit_plan_free(struct jit_plan *plan);
