#include "runtime/wake/supervisor.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/wake/discovery.h"
#include "runtime/wake/waker.h"
#include "runtime/wake/worker.h"

#define OWNER_TICK (500 * NS_PER_MS)
#define DISCOVERY_PAUSE_LEAST (50 * NS_PER_MS)
#define QUIET_PAUSE (250 * NS_PER_MS) /* when no process has started for a while */
#define DISCOVERY_PAUSE_MAX (2 * NS_PER_SECOND)

enum {
    DISCOVERY_COST_RATIO = 800 /* of pause to work */
};

/* Returns how long to pause before the next look. */
static u64 look_around(struct workers *workers, struct discovery *discovery)
{
    struct pids found = {0};
    u64 start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    discovery_look(discovery, &found);
    u64 cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    for (size_t i = 0; i < found.count; i++)
        worker_start(workers, found.items[i]);
    pids_free(&found);
    u64 quiet = monotonic_ns() - discovery->members.last_birth;
    u64 least = MIN(MAX(quiet / 8, DISCOVERY_PAUSE_LEAST), QUIET_PAUSE);
    return MIN(MAX(cost * DISCOVERY_COST_RATIO, least), DISCOVERY_PAUSE_MAX);
}

static void become_ready(struct workers *workers, u64 deadline)
{
    pthread_mutex_lock(&workers->mutex);
    while (workers->waking && workers_wait_until(workers, deadline))
        continue;
    size_t silent = workers->waking;
    pthread_mutex_unlock(&workers->mutex);
    if (silent)
        msg_warn("%zu runtime%s not answered yet: names will follow if %s", silent,
                 silent == 1 ? " has" : "s have", silent == 1 ? "it does" : "they do");
    if (workers->options->ready_fd < 0)
        return;
    write_all(workers->options->ready_fd, "ready\n", 6);
    close(workers->options->ready_fd);
}

static void watch(struct workers *workers, const sigset_t *endings)
{
    struct jit_process owner = {.pid = workers->options->owner};
    struct discovery discovery = {.target = workers->options->target};
    u64 deadline = monotonic_ns() + WAKE_PATIENCE;
    proc_stat(owner.pid, &owner.stat);
    look_around(workers, &discovery);
    become_ready(workers, deadline);
    for (u64 due = monotonic_ns() + DISCOVERY_PAUSE_LEAST; jit_is_alive(&owner);) {
        u64 now = monotonic_ns();
        if (now >= due)
            due = now + look_around(workers, &discovery);
        struct timespec pause = {.tv_nsec = (long)MIN(due - now, OWNER_TICK)};
        if (sigtimedwait(endings, NULL, &pause) > 0)
            break;
    }
    /* The logs of a launched process that began just now are ours to remove too. */
    workers->stop = true;
    if (workers->options->launched)
        look_around(workers, &discovery);
    discovery_free(&discovery);
}

int supervisor_run(const struct supervisor_options *options)
{
    /* Static, because a thread is still inside the mutex when its count reaches zero. */
    static struct workers workers = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    workers.options = options;
    pthread_condattr_t clock;
    pthread_condattr_init(&clock);
    pthread_condattr_setclock(&clock, CLOCK_MONOTONIC);
    pthread_cond_init(&workers.changed, &clock);
    pthread_condattr_destroy(&clock);

    sigset_t endings;
    sigemptyset(&endings);
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&endings, numbers[i]);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    watch(&workers, &endings);

    pthread_mutex_lock(&workers.mutex);
    pthread_cond_broadcast(&workers.changed);
    while (workers.running)
        pthread_cond_wait(&workers.changed, &workers.mutex);
    pthread_mutex_unlock(&workers.mutex);
    return workers.failed;
}
