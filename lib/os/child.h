/* Runs a program under a time limit: one that may hang, crash, flood its output or leave children
 * behind. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/* It owns `output` and `complaint`, until child_free. */
struct child {
    pid_t pid;
    int fds[2];
    struct buf output, complaint; /* the start of its stdout and stderr */
    int status;                   /* as from waitpid */
    int error;                    /* an errno if it did not start, or ETIMEDOUT */
};

/* Several can be started before the first is finished. Finishing kills all that it started. */
void child_start(struct child *run, const char *const *argv);
void child_finish(struct child *run, u64 deadline_ns);
/* Both of those. Whether it exited with status 0. */
bool child_run(struct child *run, const char *const *argv, u64 limit_ns);
/* Why the run failed, or NULL. The caller frees it. */
char *child_failure(struct child *run);
void child_free(struct child *run);
