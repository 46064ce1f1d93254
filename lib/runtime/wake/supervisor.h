/* Keeps a target's runtimes awake for the length of a recording, and then leaves them as found. */
#pragma once

#include "os/target.h"

/* Everything is borrowed. */
struct supervisor_options {
    const struct target *target;
    pid_t owner;       /* the recording lasts while this lives, and until SIGTERM */
    int ready_fd;      /* gets a line once the first runtimes are awake; or -1 */
    const char *store; /* for the reasons of failures, and names that need no log; or NULL */
    u64 max_log;       /* what the logs that we switch on may take of memory, together */
    bool launched;
    bool only_adopt;
    bool read; /* leave a runtime alone if stackwalk can read it */
};

/* Prints "PID RUNTIME" for each process whose log it claims. Returns the exit status. */
int supervisor_run(const struct supervisor_options *options);
