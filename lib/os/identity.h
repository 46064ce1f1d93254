/* Acting as another user for a moment. Only the calling thread changes, and calls do not nest.
 *
 * For a target's files and sockets, use os/gate.h. identity_assume is for ptrace, perf_event_open
 * and /proc/PID, which root without CAP_SYS_PTRACE may use on a process only as its user. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

enum identity_scope {
    IDENTITY_FILES,     /* enough for /proc/PID, and to own the files that we create */
    IDENTITY_EFFECTIVE, /* also for signals and a socket's peer credentials */
    IDENTITY_WHOLE,     /* also for ptrace; that user may signal us meanwhile */
};

/* Ids are those of our own user namespace. The holder owns `groups` until credentials_free. */
struct credentials {
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;
    u64 capabilities; /* those of ours that may stay in effect; bit N is capability N */
};

/* What the user of a process may do to files, from the text of its status. A set-uid-root program
 * counts as the user who ran it. Its capabilities count only if they hold in our user namespace. */
bool credentials_parse(const char *status, bool in_our_namespace, struct credentials *user);
struct credentials credentials_copy(const struct credentials *user);
void credentials_free(struct credentials *user);

/* What to go back to. */
struct identity {
    bool assumed;
    uid_t uid;
    gid_t gid;
    struct credentials effective;
    int death_signal;
    int dumpable;
};

/* 0, or -EPERM with nothing changed. Where we are that user already and may not change groups,
 * ours stay. The kernel checks access when a file is opened or a thread attached: restore soon. */
int identity_enter(const struct credentials *user, enum identity_scope scope, struct identity *own);
/* The same for a process's effective user. Returns 1 if it changed user, 0 if we are that user
 * already, or a negative errno. */
int identity_assume(pid_t pid, enum identity_scope scope, struct identity *own);
/* Does nothing if nothing was assumed, and keeps errno. */
void identity_restore(struct identity *own);
