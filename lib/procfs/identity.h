/* Acting as a target's user. Root without CAP_SYS_PTRACE cannot look into another user's process,
 * but it can become that user for a while. Only the calling thread changes. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

enum identity_scope {
    IDENTITY_FILES, /* enough for /proc/PID, and to own the files that we create */
    IDENTITY_WHOLE, /* also for ptrace, signals and a socket's peer credentials */
};

/* What to go back to. */
struct identity {
    bool assumed;
    uid_t uid, euid;
    gid_t gid, egid;
    int death_signal;
};

/* Returns 1 if it changed user, 0 if we are that user already, or a negative errno. Calls do not
 * nest. The kernel checks access when a file is opened or a thread is attached, so restore soon. */
int identity_assume(pid_t pid, enum identity_scope scope, struct identity *own);
/* Does nothing if nothing was assumed, and keeps errno. */
void identity_restore(struct identity *own);
