/* Which processes belong to a target, as they come and go. A process that was once seen in the
 * tree stays in it, also when its parent ends. Only a new process's stat file is read, so a scan
 * is cheap enough to repeat. */
#pragma once

#include "base/map.h"
#include "os/target.h"

/* Zero but for `target`, which is borrowed and resolved. It owns the rest. */
struct members {
    const struct target *target;
    /* After a scan. Both are sorted, and hold zombies and kernel threads too. */
    struct pids pids;
    struct pids collector; /* our own processes that stand inside a cgroup target, or in sight */
    struct map sides;      /* by pid, of every process of the last scan */
    u64 next_scan;
    long last_pid; /* that the kernel has given out */
    u64 last_birth;
    u64 listed;
};

void members_scan(struct members *members);
/* A few times a second at most, and for half a percent of a core. False if none was due. */
bool members_scan_when_due(struct members *members);
/* For a process tree, between scans. */
bool members_has(struct members *members, pid_t pid);
/* Tells of a new process, which may be gone, or have lost its parent, before anybody asks. */
void members_fork(struct members *members, pid_t parent, pid_t child);
/* Tells of an exec, by which a process may come to have a wanted name. */
void members_exec(struct members *members, pid_t pid, const char *comm);
void members_free(struct members *members);
