/* Counts how well each process's JIT code was named, and gives advice where it was not. */
#pragma once

#include "runtime/merge/journal.h"
#include "runtime/runtime.h"
#include "stream/tasks.h"

/* Each count is of samples. */
struct jit_tally {
    struct process *process;
    struct journal_record entry; /* zero if capture never saw it */
    const struct runtime *runtime;
    bool has_log;
    bool streamed; /* it sent us its names */
    u64 samples;
    u64 named;          /* with a named JIT frame */
    u64 read;           /* with a frame that was read from its memory */
    u64 unnamed;        /* with a JIT frame that has no name */
    u64 unnamed_leaves; /* whose innermost user frame is such a one */
    u64 contested;      /* whose innermost is where a perf map lists several methods */
    u64 interpreted;    /* inside an interpreter */
};

/* Zero is empty. */
struct jit_tallies {
    u64 samples; /* of the whole stream */
    struct jit_tally *items;
    size_t count;
    size_t capacity;
};

void jit_tallies_add(struct jit_tallies *tallies, const struct jit_tally *tally);
/* Notes one problem for each cause that matters, and frees the tallies. */
void jit_tallies_advise(struct jit_tallies *tallies, const char *store);
