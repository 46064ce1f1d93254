/* Stops a thread for a moment. It is traced only from tracer_stop to tracer_release, so between
 * samples its signals go their usual way, and a debugger or a second recording can attach. */
#pragma once

#include "machine.h"

struct tracer_stop {
    pid_t tid;
    bool readable; /* false if the thread ended instead */
    int signal;    /* one that was on its way to the thread */
    bool job_stop; /* SIGSTOP or its kin stopped it too */
    struct machine_state state;
};

/* Returns a descriptor that is readable when tracer_next may have something, or a negative errno.
 */
int tracer_begin(void);

/* Attaches, as the thread's user if need be, and does not stop it. `*as_user` remembers that need
 * from call to call. Returns 0 or a negative errno. */
int tracer_attach(pid_t tid, bool *as_user);
/* Attaches, and asks the thread to stop. It may take its time: it needs a CPU to do so. */
int tracer_stop(pid_t tid, bool *as_user);

/* The next thread that has stopped, if any has. Release it before asking again. */
bool tracer_next(struct tracer_stop *stop);
/* Lets it go on as if nothing had happened. */
void tracer_release(const struct tracer_stop *stop);
/* Call after the descriptor woke us, before tracer_next. */
void tracer_acknowledge(int fd);
