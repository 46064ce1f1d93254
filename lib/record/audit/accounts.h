/* The CPU time of a changing set of processes, from /proc.
 *
 * What a process does between the last reading and its end, and all that a brief one does, shows
 * only in the total of the parent that waits for it. Where nobody in sight waits, that time is
 * missed: the sum errs low, and never charges the samples with time that was not the target's. */
#pragma once

#include "base/map.h"
#include "os/procfs.h"

enum {
    BUSIEST_KEPT = 16
};

/* Nanoseconds. */
struct cpu_time {
    s64 all;
    s64 system;
};

struct busy_process {
    pid_t pid;
    char comm[PROC_COMM_SIZE];
    s64 ns;
};

/* Zero is empty, but for `own_only`. It owns everything in it. */
struct accounts {
    bool own_only; /* leave out the time of children that were never in the set */
    u64 read_at;
    u64 most_threads;

    struct map processes;       /* struct account, by pid */
    struct map outside_parents; /* the same, of the parents that are not in the set */
    struct cpu_time seen;       /* by reading each process's own clock */
    struct cpu_time reaped;     /* what parents gained, less what was seen of their children */
    struct cpu_time endings;    /* the same, for outside parents */
    struct busy_process busiest[BUSIEST_KEPT]; /* most first; complete after accounts_close */
};

/* The first reading sets the baseline. False if one of the processes was reaped meanwhile: its
 * time may then be counted twice or not at all, until the next reading. */
bool accounts_read(struct accounts *accounts, const struct pids *pids);
struct cpu_time accounts_total(const struct accounts *accounts);
/* Frees it, but for the totals and `busiest`. */
void accounts_close(struct accounts *accounts);
