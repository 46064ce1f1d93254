/* Waits for the first of several endings: of a target, of other processes, or of the time. */
#pragma once

#include <poll.h>
#include <signal.h>

#include "os/target.h"

enum ending {
    ENDING_NONE,
    ENDING_TARGET,
    ENDING_TIME,
    ENDING_OTHER,
};

enum {
    ENDINGS_MAX = 64,
    PID_LIMIT = 1 << 22,
};

/* Zero, then endings_add for each other process, then endings_begin. */
struct endings {
    struct {
        pid_t pid;
        u64 start_ticks;
    } others[ENDINGS_MAX];
    size_t other_count;
    const struct target *target; /* borrowed */
    bool living;
    u64 began, duration_ns;
    /* Descriptors that wake us when a process ends. Without one for each, we also have to poll. */
    struct pollfd alarms[ENDINGS_MAX];
    size_t alarm_count;
    bool lacks_alarm;
    bool is_quiet; /* none has rung, so the others need no look */
};

/* False if there are too many. */
bool endings_add(struct endings *endings, pid_t pid);
/* Resolves the target. One that has ended already, or partly, is no error. 0 is no time limit. */
void endings_begin(struct endings *endings, struct target *target, u64 duration_ns);
enum ending endings_check(struct endings *endings);
/* Returns when one may have come, after `most_ns`, or at a signal that `mask` lets in. */
void endings_pause(struct endings *endings, u64 most_ns, const sigset_t *mask);

/* Signals a process and all that descend from it, the parents first. */
void signal_tree(pid_t pid, int signal_number);
