/* Each runtime has a thread, so that one that does not answer holds up no other. */
#include "keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "jitproc/advice.h"
#include "scout.h"
#include "ward.h"

#define TICK (200 * NS_PER_MS)
#define BUSY_TICK (40 * NS_PER_MS)
#define OWNER_TICK (500 * NS_PER_MS)
#define SCOUT_PAUSE_LEAST (50 * NS_PER_MS)
#define SCOUT_PAUSE_MAX (2 * NS_PER_SECOND)
#define MAP_PAUSE_USUAL (2 * NS_PER_SECOND)
#define MAP_PAUSE_MAX (30 * NS_PER_SECOND)
/* For jitmapmerge to open the logs of a process that has ended. */
#define GRACE (2 * NS_PER_SECOND)

enum {
    SCOUT_COST_RATIO = 800, /* of pause to work */
    MAP_COST_RATIO = 100,
    STACK_SIZE = 256 << 10,
};

struct keeper {
    const struct keeper_options *options;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    atomic_bool stop;
    atomic_bool failed;
    size_t waking; /* threads that have not had their first answer */
    size_t running;
};

struct charge {
    struct keeper *keeper;
    struct ward ward;
    bool settled;
};

/* With the mutex held. False once the time is up. */
static bool wait_until(struct keeper *keeper, u64 time)
{
    struct timespec until = {(time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND)};
    return pthread_cond_timedwait(&keeper->changed, &keeper->mutex, &until) != ETIMEDOUT;
}

/* False if the recording has ended. */
static bool rest(struct keeper *keeper, u64 length)
{
    u64 until = monotonic_ns() + length;
    pthread_mutex_lock(&keeper->mutex);
    while (!keeper->stop && wait_until(keeper, until))
        continue;
    pthread_mutex_unlock(&keeper->mutex);
    return !keeper->stop;
}

static void count_down(struct keeper *keeper, size_t *count)
{
    pthread_mutex_lock(&keeper->mutex);
    if (!--*count)
        pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->mutex);
}

static void settle(struct charge *charge)
{
    if (!charge->settled)
        count_down(charge->keeper, &charge->keeper->waking);
    charge->settled = true;
}

static void keep_failure(const struct charge *charge, const struct error *failure)
{
    if (charge->keeper->options->store)
        jit_keep_failure(charge->keeper->options->store, charge->ward.process.pid, failure);
}

static void announce(const struct ward *ward, int outcome)
{
    const struct jit_process *process = &ward->process;
    if (ward->claimed)
        dprintf(STDOUT_FILENO, "%d %s\n", process->pid, jit_runtime_name(process->runtime));
    if (outcome == WARD_WOKEN || outcome == WARD_SHARED)
        msg_note("woke %s (pid %d): it lists its JIT code in %s until the recording ends",
                 process->stat.comm, process->pid, process->log_folder);
    else if (outcome == WARD_REPAIRED)
        msg_note("woke %s (pid %d): the jitdump that it was started with had stopped, and goes on",
                 process->stat.comm, process->pid);
}

static void wake(struct charge *charge)
{
    struct ward *ward = &charge->ward;
    struct patience patience = {UINT64_MAX, &charge->keeper->stop};
    struct error err;
    if (!ward->process.obstacle) {
        fail(&err, ETIMEDOUT, "it did not answer when it was woken");
        error_fix(&err, "check that it is not hung or frozen, and record again");
        keep_failure(charge, &err);
    }
    int outcome;
    ward->only_adopt |= charge->keeper->stop;
    while ((outcome = ward_wake(ward, &patience, &err)) == -EAGAIN) {
        if (!charge->settled) {
            msg_warn("%s", err.text);
            keep_failure(charge, &err);
        }
        settle(charge);
        if (!rest(charge->keeper, TICK) || !jit_is_alive(&ward->process))
            return;
    }
    /* An obstacle is explained by the verdict, if it costs any names. */
    bool failed = outcome < 0 && !ward->process.obstacle && jit_is_alive(&ward->process);
    if (failed)
        msg_warn("%s", err.text);
    if (!ward->process.obstacle)
        keep_failure(charge, failed ? &err : NULL);
    announce(ward, outcome);
}

static void give_up_for_room(struct charge *charge)
{
    struct ward *ward = &charge->ward;
    struct error err;
    ward_release(ward, RELEASE_FORCE, &err);
    fail(&err, ENOSPC,
         "the JIT log of %s (pid %d) was switched off: its folder '%s' is nearly full",
         ward->process.stat.comm, ward->process.pid, ward->process.log_folder);
    error_fix(&err, "free some space there, or record for a shorter time");
    msg_warn("%s", err.text);
    keep_failure(charge, &err);
}

static off_t log_size(const struct ward *ward, enum jit_log_kind kind)
{
    char name[JIT_LOG_NAME_SIZE];
    struct stat file;
    jit_log_name(&ward->process, kind, name);
    return fstatat(ward->claim.folder, name, &file, AT_SYMLINK_NOFOLLOW) < 0 ? 0 : file.st_size;
}

struct growth {
    off_t sizes[JIT_LOG_KINDS];
    bool grew[JIT_LOG_KINDS];
};

/* A .NET jitdump stops for good at its first failed write, while the map, if any, goes on. */
static bool dump_lags(const struct ward *ward, struct growth *logs)
{
    bool dump_was_growing = logs->grew[JIT_LOG_DUMP];
    for (enum jit_log_kind kind = 0; kind < JIT_LOG_KINDS; kind++) {
        off_t size = log_size(ward, kind);
        logs->grew[kind] = size != logs->sizes[kind];
        logs->sizes[kind] = size;
    }
    return !logs->grew[JIT_LOG_DUMP] &&
           (logs->sizes[JIT_LOG_MAP] ? logs->grew[JIT_LOG_MAP] : dump_was_growing);
}

static void tend(struct charge *charge)
{
    struct ward *ward = &charge->ward;
    struct patience patience = {UINT64_MAX, &charge->keeper->stop};
    enum jit_runtime runtime = ward->process.runtime;
    bool can_ask = !ward->process.obstacle && !ward->only_adopt;
    struct growth logs = {0};
    u64 began = monotonic_ns();
    u64 map_due = began;
    while ((ward->claimed || ward->repaired) &&
           rest(charge->keeper, logs.grew[JIT_LOG_DUMP] ? BUSY_TICK : TICK)) {
        u64 now = monotonic_ns();
        struct error err;
        if (!jit_is_alive(&ward->process)) {
            rest(charge->keeper, GRACE);
            return;
        }
        if (ward->claimed && ward_folder_is_nearly_full(ward)) {
            if (ward->process.obstacle)
                ward_trim_logs(ward);
            else
                give_up_for_room(charge);
        } else if (can_ask && (runtime == JIT_JAVA ? now >= map_due : dump_lags(ward, &logs))) {
            ward_refresh(ward, &patience, &err);
            /* Often at first, when a short run may end with no warning. */
            u64 pause =
                MAX(MIN((now - began) / 2, MAP_PAUSE_USUAL), ward->map_cost * MAP_COST_RATIO);
            map_due = monotonic_ns() + MIN(pause, MIN(2 * (now - began), MAP_PAUSE_MAX));
        }
    }
}

static void *look_after(void *argument)
{
    struct charge *charge = argument;
    struct keeper *keeper = charge->keeper;
    struct error err;
    wake(charge);
    settle(charge);
    tend(charge);
    int status = charge->ward.claimed ? ward_release(&charge->ward, RELEASE_HOLD, &err) : 0;
    if (status < 0 && status != -ENOENT)
        keeper->failed = msg_report(&err);
    ward_close(&charge->ward);
    free(charge);
    count_down(keeper, &keeper->running);
    return NULL;
}

static void take_charge(struct keeper *keeper, pid_t pid)
{
    struct charge *charge = xcalloc(1, sizeof *charge);
    struct error err;
    charge->keeper = keeper;
    int status = ward_open(&charge->ward, pid, &err);
    charge->ward.launched = keeper->options->launched;
    charge->ward.only_adopt = keeper->options->only_adopt;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_mutex_lock(&keeper->mutex);
    pthread_t thread;
    if (status == 0 && (status = -pthread_create(&thread, &attributes, look_after, charge)) < 0)
        msg_warn("cannot wake pid %d: %s", pid, strerror(-status));
    keeper->waking += status == 0;
    keeper->running += status == 0;
    pthread_mutex_unlock(&keeper->mutex);
    pthread_attr_destroy(&attributes);
    if (status < 0) {
        ward_close(&charge->ward);
        free(charge);
    }
}

/* Returns how long to pause before the next look. */
static u64 look_around(struct keeper *keeper, struct scout *scout)
{
    struct pids found = {0};
    u64 start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    scout_look(scout, &found);
    u64 cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    for (size_t i = 0; i < found.count; i++)
        take_charge(keeper, found.items[i]);
    pids_free(&found);
    return MIN(MAX(cost * SCOUT_COST_RATIO, SCOUT_PAUSE_LEAST), SCOUT_PAUSE_MAX);
}

static void become_ready(struct keeper *keeper, u64 deadline)
{
    pthread_mutex_lock(&keeper->mutex);
    while (keeper->waking && wait_until(keeper, deadline))
        continue;
    size_t silent = keeper->waking;
    pthread_mutex_unlock(&keeper->mutex);
    if (silent)
        msg_warn("%zu runtime%s not answered yet: names will follow if %s", silent,
                 silent == 1 ? " has" : "s have", silent == 1 ? "it does" : "they do");
    if (keeper->options->ready_fd < 0)
        return;
    write_all(keeper->options->ready_fd, "ready\n", 6);
    close(keeper->options->ready_fd);
}

static void watch(struct keeper *keeper, const sigset_t *endings)
{
    struct jit_process owner = {.pid = keeper->options->owner};
    struct scout scout = {.target = keeper->options->target};
    u64 deadline = monotonic_ns() + WARD_PATIENCE;
    proc_stat(owner.pid, &owner.stat);
    look_around(keeper, &scout);
    become_ready(keeper, deadline);
    for (u64 due = monotonic_ns() + SCOUT_PAUSE_LEAST; jit_is_alive(&owner);) {
        u64 now = monotonic_ns();
        if (now >= due)
            due = now + look_around(keeper, &scout);
        struct timespec pause = {.tv_nsec = (long)MIN(due - now, OWNER_TICK)};
        if (sigtimedwait(endings, NULL, &pause) > 0)
            break;
    }
    /* The logs of a launched process that began just now are ours to remove too. */
    keeper->stop = true;
    if (keeper->options->launched)
        look_around(keeper, &scout);
    scout_free(&scout);
}

int keeper_run(const struct keeper_options *options)
{
    /* Static, because a thread is still inside the mutex when its count reaches zero. */
    static struct keeper keeper = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    keeper.options = options;
    pthread_condattr_t clock;
    pthread_condattr_init(&clock);
    pthread_condattr_setclock(&clock, CLOCK_MONOTONIC);
    pthread_cond_init(&keeper.changed, &clock);
    pthread_condattr_destroy(&clock);

    sigset_t endings;
    sigemptyset(&endings);
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&endings, numbers[i]);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    watch(&keeper, &endings);

    pthread_mutex_lock(&keeper.mutex);
    pthread_cond_broadcast(&keeper.changed);
    while (keeper.running)
        pthread_cond_wait(&keeper.changed, &keeper.mutex);
    pthread_mutex_unlock(&keeper.mutex);
    return keeper.failed;
}
