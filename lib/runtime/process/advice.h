/* What to tell the user about a runtime whose code cannot be named, or whose stacks have gaps. */
#pragma once

#include "base/msg.h"
#include "runtime/process/inspect.h"

#define JIT_FRAME_POINTERS_CODE "jit-frame-pointers"

/* A row of a runtime's advice. The strings are constants. */
struct jit_advice {
    enum jit_obstacle obstacle;
    const char *code;
    const char *why;
    const char *fix; /* in a row, NULL stands for the runtime's names_fix */
};

/* The runtime's own row, or else the usual one. */
struct jit_advice jit_find_advice(const struct runtime *runtime, enum jit_obstacle obstacle);

/* Each notes a problem. `who` is a phrase such as "node (pid 12)". */
void jit_advise_names(const struct runtime *runtime, enum jit_obstacle obstacle, const char *who);
void jit_advise_frame_pointers(const struct runtime *runtime, const char *who);
/* Their perf maps list several methods at the addresses that were sampled. */
void jit_advise_contest(const char *who);

/* Why an obstacle keeps a runtime from being woken, and the fix. Returns -ENOTSUP. */
int jit_explain(const struct jit_process *process, struct error *err);

/* A failure to wake a process is a problem only if its samples then lack names, so it waits in the
 * store. NULL takes it back. jit_advise_failure notes it, and is false if there was none. */
void jit_keep_failure(const char *store, pid_t pid, const struct error *failure);
bool jit_has_failure(const char *store, pid_t pid);
bool jit_advise_failure(const char *store, pid_t pid, const struct runtime *runtime,
                        const char *who);
