/* Looks after one runtime for the length of a recording, in a thread of its own, so that one that
 * does not answer holds up no other. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/wake/supervisor.h"

/* What the workers share. `changed` is on CLOCK_MONOTONIC, and is signalled when `stop` is set or a
 * count reaches zero. */
struct workers {
    const struct supervisor_options *options;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    atomic_bool stop;
    atomic_bool failed;
    _Atomic u64 log_memory;
    size_t waking; /* threads that have not had their first answer */
    size_t running;
};

void worker_start(struct workers *workers, pid_t pid);
/* With the mutex held. False once the time is up. */
bool workers_wait_until(struct workers *workers, u64 time);
