/* Stops a thread for a moment. It is traced only from tracer_stop to tracer_release, so between
 * samples its signals go their usual way, and a debugger or a second recording can attach. */
#pragma once

#include "record/ptrace/machine.h"

struct tracer_stop {
    pid_t tid;
    bool readable; /* false if the thread ended instead */
    bool asked;    /* it is the stop that we asked for, and no signal's */
    int signal;    /* one that was on its way to the thread */
    bool job_stop; /* SIGSTOP or its kin stopped it too */
    struct machine_state state;
};

struct tracer_request {
    pid_t tid;
    bool *as_user;  /* remembers from call to call that we must take on the thread's user */
    bool *attached; /* set once it is; only a stop, or our exit, can undo that */
    /* Asked just before each step, if not NULL. */
    bool (*is_safe)(const void *context);
    const void *context;
};

/* Returns a descriptor that is readable when tracer_next may have something, or a negative errno.
 */
int tracer_begin(void);

/* Attaches, and does not stop the thread. Returns 0 or a negative errno. */
int tracer_attach(pid_t tid);
/* Attaches, and asks the thread to stop. It may take its time: it needs a CPU to do so. Returns 0,
 * -EAGAIN if it was not safe, or another negative errno. */
int tracer_stop(const struct tracer_request *request);

/* The next thread that has stopped, if any has. Release it before asking again. */
bool tracer_next(struct tracer_stop *stop);
/* Lets it go on as if nothing had happened. `maybe_in_call` is for a thread that was not known to
 * be outside a call when it was asked: a wait that the request cut short is begun again. */
void tracer_release(const struct tracer_stop *stop, bool maybe_in_call);
/* Call after the descriptor woke us, before tracer_next. */
void tracer_acknowledge(int fd);
