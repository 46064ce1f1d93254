/* Keeps a target's runtimes awake for the length of a recording, and then leaves them as found. */
#pragma once

#include "target/target.h"

/* Everything is borrowed. */
struct keeper_options {
    const struct target *target;
    pid_t owner;       /* the recording lasts while this lives, and until SIGTERM */
    int ready_fd;      /* gets a line once the first runtimes are awake; or -1 */
    const char *store; /* for the reasons of failures; or NULL */
    bool launched;
    bool only_adopt;
};

/* Prints "PID RUNTIME" for each process whose log it takes charge of. Returns the exit status. */
int keeper_run(const struct keeper_options *options);
