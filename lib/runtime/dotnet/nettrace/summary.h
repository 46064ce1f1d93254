/* What a process's runtime events come to: collections and their pauses, exceptions, contention. */
#pragma once

#include "runtime/dotnet/nettrace/events.h"

enum {
    GENERATIONS = 3
};

struct suspension_step {
    u64 time;
    u64 thread;
    u32 id; /* of the event */
    bool for_gc;
};

struct exception_kind {
    const char *type;
    const char *message; /* of the first */
    u64 count;
};

/* Zero is empty. It owns everything here. */
struct summary {
    u64 collections[GENERATIONS];
    u64 induced;
    u64 background;
    u64 exceptions;
    u64 contentions;
    double contention_ns;
    u64 methods;
    u64 assemblies;

    struct suspension_step *steps;
    size_t step_count;
    size_t step_capacity;
    struct exception_kind *kinds; /* by the type's id in `types` */
    size_t kind_capacity;
    struct intern types;
    struct intern messages;
};

/* Adds the batch. */
void summary_add(struct summary *summary, const struct events *events);
/* Appends lines that are safe to show. Nothing may be added after it. */
void summary_print(struct summary *summary, const struct events *events, u32 pid, struct buf *out);
void summary_free(struct summary *summary);
