/* What the scheduler shows of one thread, in /proc/PID/task/TID. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

/* From `schedstat`. The totals of a thread that is running, or queued for a CPU, lag behind. */
struct schedstat {
    u64 running;
    u64 runnable;
    u64 slices; /* times that it got a CPU; 0 on a kernel that does not say */
};

/* From `sched`. */
struct last_switch {
    /* On its CPU's clock: when it last left that CPU or, just after it got it, when it did. */
    u64 time;
    u64 blocks; /* times that it gave a CPU up */
};

/* A descriptor for either file, or a negative errno. */
int schedstat_open(pid_t pid, pid_t tid, const char *name);
/* Both are false once the thread is gone, and for a negative `fd`. */
bool schedstat_read(int fd, struct schedstat *usage);
bool schedstat_read_switch(int fd, struct last_switch *last);
/* Whether the thread has a CPU or is queued for one. */
bool schedstat_is_runnable(pid_t pid, pid_t tid);
