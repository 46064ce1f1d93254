/* Runs the stream through either half, or both. */
#pragma once

#include "runtime/merge/capture.h"

/* Everything is borrowed, but the given logs' descriptors are closed. */
struct jit_filter_options {
    const char *input; /* NULL for stdin */
    int output_fd;     /* 0 for stdout */
    const char *store;
    const char *root;
    const char *launched;
    bool capture;
    bool resolve;
    bool takes_newest; /* of the captures in the store, whatever samples the stream has */
    struct given_log *given;
    size_t given_count;
};

int jit_filter(const struct jit_filter_options *options, struct error *err);
/* Prints the given logs as one perf map. */
int jit_list(const struct jit_filter_options *options, struct error *err);
