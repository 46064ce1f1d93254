/* Where a runtime that samples its own allocations puts them. Each process has a thread of ours. */
#pragma once

#include <stdatomic.h>

#include "base/msg.h"
#include "runtime/process/inspect.h"

/* Everything is borrowed. */
struct allocation {
    u64 time;           /* CLOCK_MONOTONIC */
    pid_t thread;       /* in the process's own namespace; 0 if it has none */
    u64 bytes;          /* that the sample stands for */
    const char *type;   /* or NULL */
    const u64 *callers; /* return addresses or made-up ones, the innermost first */
    size_t depth;
    bool is_cut; /* it has more callers than these */
};

struct allocation_sink {
    void (*take)(void *context, const struct allocation *allocation);
    /* The made-up address of a function. */
    u64 (*make_up)(void *context, const char *name);
    /* Of samples that the runtime had no room for. */
    void (*lose)(void *context, u64 count);
    /* Called when the runtime has begun to sample. */
    void (*begin)(void *context);
    /* For a runtime that cannot be given a rate, several times a second: takes the nanoseconds that
     * its samples have cost it since the last call, and returns whether it may be sampling. */
    bool (*charge)(void *context, u64 cost);
    void *context;
    const atomic_bool *stop;
    const atomic_uint *rate; /* samples a second that are worth taking */
};
