/* Takes the stack of a blocked thread from /proc, without stopping or waking it. That needs the
 * right to trace it. */
#pragma once

#include <sys/types.h>

#include "stream/sample.h"

struct peeker;

struct peeker *peeker_new(void);
void peeker_free(struct peeker *peeker);

/* Fills in who it is and its registers, snapshot and script frames, which stay valid until the next
 * call. Returns 0, -EAGAIN if the thread is not blocked, or another negative errno. The stack is
 * true only if the thread slept throughout the call, which the caller must know from elsewhere. */
int peek_thread(struct peeker *peeker, pid_t pid, pid_t tid, struct sample *sample);

struct peeked {
    struct bytes stack;
    struct bytes script; /* an interpreter's frames, for the raw field */
};

/* For a caller that has the registers. Empty on failure. */
struct peeked peek_stack(struct peeker *peeker, pid_t pid, pid_t tid, u64 sp);
