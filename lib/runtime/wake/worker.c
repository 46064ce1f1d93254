#include "runtime/wake/worker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/keep.h"
#include "os/limits.h"
#include "runtime/process/advice.h"
#include "runtime/read/attach.h"
#include "runtime/wake/control.h"

#define TICK (200 * NS_PER_MS)
#define BUSY_TICK (40 * NS_PER_MS)
#define MAP_PAUSE_USUAL (2 * NS_PER_SECOND)
#define MAP_PAUSE_MAX (30 * NS_PER_SECOND)
/* For jitmapmerge to open the logs of a process that has ended. */
#define GRACE (2 * NS_PER_SECOND)
#define READER_START_MAX (10 * NS_PER_SECOND)

enum {
    MAP_COST_RATIO = 100, /* of pause to work */
    STACK_SIZE = 256 << 10,
    /* A log begins with all the code that there is, in one go. */
    ROOM_FOR_SNAPSHOT = 2 << 20,
    ROOM_FOR_LOG = 32 << 20,
    LOG_GROWTH_LEAST = 8 << 20,
    SPARE_PIDS_LEAST = 24, /* for the rest of the collector, and the target's own forks */
};

struct worker {
    struct workers *workers;
    struct log_control control;
    bool settled;
    bool streams; /* it is to send its names */
    bool listed;
    u64 log_memory;     /* its part of the total */
    u64 first_log_size; /* when it had listed the code that there was */
};

bool workers_wait_until(struct workers *workers, u64 time)
{
    struct timespec until = {(time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND)};
    return pthread_cond_timedwait(&workers->changed, &workers->mutex, &until) != ETIMEDOUT;
}

/* False if the recording has ended. */
static bool rest(struct workers *workers, u64 length)
{
    u64 until = monotonic_ns() + length;
    pthread_mutex_lock(&workers->mutex);
    while (!workers->stop && workers_wait_until(workers, until))
        continue;
    pthread_mutex_unlock(&workers->mutex);
    return !workers->stop;
}

static void count_down(struct workers *workers, size_t *count)
{
    pthread_mutex_lock(&workers->mutex);
    if (!--*count)
        pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->mutex);
}

static void settle(struct worker *worker)
{
    if (!worker->settled)
        count_down(worker->workers, &worker->workers->waking);
    worker->settled = true;
}

static void keep_failure(const struct worker *worker, const struct error *failure)
{
    if (worker->workers->options->store)
        jit_keep_failure(worker->workers->options->store, worker->control.process.pid, failure);
}

static void announce(const struct log_control *control, int outcome)
{
    const struct jit_process *process = &control->process;
    if (control->claimed)
        dprintf(STDOUT_FILENO, "%d %s\n", process->pid, process->runtime->name);
    if (outcome == LOG_WOKEN || outcome == LOG_SHARED)
        msg_note("woke %s (pid %d): it lists its JIT code in %s until the recording ends",
                 process->stat.comm, process->pid, process->log_folder);
    else if (outcome == LOG_REPAIRED)
        msg_note("woke %s (pid %d): the jitdump that it was started with had stopped, and goes on",
                 process->stat.comm, process->pid);
}

static void fail_unanswered(struct error *err)
{
    fail(err, ETIMEDOUT, "it did not answer when it was woken");
    error_fix(err, "check that it is not hung or frozen, and record again");
}

static bool can_stream(const struct worker *worker)
{
    const struct supervisor_options *options = worker->workers->options;
    const struct jit_process *process = &worker->control.process;
    return process->can_stream && process->runtime->waker->stream && options->store &&
           !options->only_adopt;
}

static void wake(struct worker *worker)
{
    struct log_control *control = &worker->control;
    struct patience patience = {UINT64_MAX, &worker->workers->stop};
    struct error err;
    bool asks = !control->process.obstacle && !control->only_adopt;
    if (asks) {
        fail_unanswered(&err);
        keep_failure(worker, &err);
    }
    int outcome;
    while ((outcome = control_wake(control, &patience, &err)) == -EAGAIN) {
        if (!worker->settled) {
            msg_warn("%s", err.text);
            keep_failure(worker, &err);
        }
        settle(worker);
        if (!rest(worker->workers, TICK) || !jit_is_alive(&control->process))
            return;
    }
    /* Its events still name the code that it compiles from now on. */
    if (outcome == -EBUSY && !control->process.logs_by_request && can_stream(worker)) {
        worker->streams = true;
        return;
    }
    /* An obstacle is explained by the verdict, if it costs any names. */
    bool failed = outcome < 0 && !control->process.obstacle && jit_is_alive(&control->process);
    if (failed)
        msg_warn("%s", err.text);
    if (asks)
        keep_failure(worker, failed ? &err : NULL);
    announce(control, outcome);
}

static void fail_for_memory(const struct worker *worker, const char *what, struct error *err)
{
    const struct jit_process *process = &worker->control.process;
    fail(err, ENOMEM,
         "the JIT log of %s (pid %d) %s: its folder '%s' is in memory, of which too little is free",
         process->stat.comm, process->pid, what, process->log_folder);
    error_fix(err, "raise its memory limit or --max-memory, or put that folder on a disk");
}

static bool is_over_limit(struct worker *worker)
{
    struct workers *workers = worker->workers;
    if (workers->options->max_log == UINT64_MAX)
        return false;
    u64 size = worker->control.claimed ? control_log_memory(&worker->control) : 0;
    workers->log_memory += size - worker->log_memory;
    worker->log_memory = size;
    return size && workers->log_memory > workers->options->max_log;
}

/* A log of ours must fill neither its disk nor the target's memory. */
static void leave_room(struct worker *worker)
{
    struct log_control *control = &worker->control;
    bool is_full = control->claimed && control_folder_is_nearly_full(control);
    if (!is_full && !is_over_limit(worker))
        return;
    if (control->process.obstacle) {
        control_trim_logs(control);
        return;
    }
    struct error err;
    control_release(control, RELEASE_FORCE, &err);
    is_over_limit(worker);
    if (is_full) {
        fail(&err, ENOSPC,
             "the JIT log of %s (pid %d) was switched off: its folder '%s' is nearly full",
             control->process.stat.comm, control->process.pid, control->process.log_folder);
        error_fix(&err, "free some space there, or record for a shorter time");
    } else {
        fail_for_memory(worker, "was switched off", &err);
        worker->streams = can_stream(worker);
    }
    msg_warn("%s", err.text);
    keep_failure(worker, &err);
}

/* A flight recorder's logs must not grow for days. jitmapmerge holds the old ones open until it has
 * read them. */
static void keep_level(struct worker *worker, const struct patience *patience)
{
    struct log_control *control = &worker->control;
    u64 size = control_log_size(control);
    if (!worker->first_log_size)
        worker->first_log_size = size;
    if (size < 2 * worker->first_log_size + LOG_GROWTH_LEAST)
        return;
    struct error err;
    if (control_restart(control, patience, &err) < 0 && jit_is_alive(&control->process))
        keep_failure(worker, &err);
    worker->first_log_size = control_log_size(control);
}

static off_t log_size(const struct log_control *control, enum jit_log_kind kind)
{
    struct stat file;
    return jit_stat_log(&control->process, control->claim.folder, kind, &file) ? file.st_size : 0;
}

struct growth {
    off_t sizes[JIT_LOG_KINDS];
    bool grew[JIT_LOG_KINDS];
};

/* A jitdump may stop for good at its first failed write, while the map, if any, goes on. */
static bool dump_lags(const struct log_control *control, struct growth *logs)
{
    bool dump_was_growing = logs->grew[JIT_LOG_DUMP];
    for (enum jit_log_kind kind = 0; kind < JIT_LOG_COMPANION; kind++) {
        off_t size = log_size(control, kind);
        logs->grew[kind] = size != logs->sizes[kind];
        logs->sizes[kind] = size;
    }
    return !logs->grew[JIT_LOG_DUMP] &&
           (logs->sizes[JIT_LOG_MAP] ? logs->grew[JIT_LOG_MAP] : dump_was_growing);
}

static void tend(struct worker *worker)
{
    struct log_control *control = &worker->control;
    struct patience patience = {UINT64_MAX, &worker->workers->stop};
    bool snapshots = jit_logs_of(control->process.runtime)->snapshots;
    bool can_ask = !control->process.obstacle && !control->only_adopt;
    struct growth logs = {0};
    u64 began = monotonic_ns();
    u64 map_due = began;
    while ((control->claimed || control->repaired) &&
           rest(worker->workers, logs.grew[JIT_LOG_DUMP] ? BUSY_TICK : TICK)) {
        u64 now = monotonic_ns();
        struct error err;
        if (!jit_is_alive(&control->process)) {
            rest(worker->workers, GRACE);
            return;
        }
        leave_room(worker);
        if (can_ask && control->claimed && keep_length())
            keep_level(worker, &patience);
        if (can_ask && (control->claimed || control->repaired) &&
            (snapshots ? now >= map_due : dump_lags(control, &logs))) {
            control_refresh(control, &patience, &err);
            /* Often at first, when a short run may end with no warning. */
            u64 pause =
                MAX(MIN((now - began) / 2, MAP_PAUSE_USUAL), control->map_cost * MAP_COST_RATIO);
            map_due = monotonic_ns() + MIN(pause, MIN(2 * (now - began), MAP_PAUSE_MAX));
        }
    }
}

static bool go_on_streaming(void *context, bool listed)
{
    struct worker *worker = context;
    const struct jit_process *process = &worker->control.process;
    if (listed && !worker->listed) {
        msg_note("woke %s (pid %d): it sends the names of its JIT code until the recording ends",
                 process->stat.comm, process->pid);
        keep_failure(worker, worker->control.must_not_list ? &worker->control.why_not : NULL);
        settle(worker);
        worker->listed = true;
    }
    leave_room(worker);
    return !worker->workers->stop;
}

static int may_list(void *context, struct error *err)
{
    struct worker *worker = context;
    struct patience patience = {UINT64_MAX, &worker->workers->stop};
    return control_may_list(&worker->control, &patience, err);
}

static void take_stream(struct worker *worker)
{
    const struct jit_process *process = &worker->control.process;
    struct error err;
    fail_unanswered(&err);
    keep_failure(worker, &err);
    /* A request to a stopped process would be carried out after we have gone. */
    while (control_is_stopped(&worker->control)) {
        settle(worker);
        if (!rest(worker->workers, TICK))
            return;
    }
    struct name_stream stream = {
        .log = name_log_for_code(worker->workers->options->store, process->runtime, process->pid,
                                 &process->stat),
        .go_on = go_on_streaming,
        .may_list = may_list,
        .context = worker,
    };
    int status = process->runtime->waker->stream(process, &stream, &err);
    name_log_close(stream.log);
    if (status < 0 && process->obstacle == OBSTACLE_READ_ONLY && !worker->listed) {
        keep_failure(worker, NULL); /* the obstacle is the cause of this too */
    } else if (status < 0 && (worker->listed || jit_is_alive(process))) {
        msg_warn("cannot take all names from %s (pid %d): %s", process->stat.comm, process->pid,
                 err.text);
        keep_failure(worker, &err);
    }
}

static bool will_be_read(struct worker *worker)
{
    const struct jit_process *process = &worker->control.process;
    if (!worker->workers->options->read || !process->runtime->reader || !process->runtime->waker)
        return false;
    u64 began = monotonic_ns();
    struct error err;
    int status;
    while ((status = reading_probe(process->pid, &err)) == -EAGAIN) {
        settle(worker);
        if (monotonic_ns() > began + READER_START_MAX)
            break;
        if (!rest(worker->workers, TICK))
            return true;
    }
    return status == 0;
}

static bool lacks_room(const struct worker *worker)
{
    const struct log_control *control = &worker->control;
    u64 needed = can_stream(worker) ? ROOM_FOR_LOG : ROOM_FOR_SNAPSHOT;
    return worker->workers->log_memory + needed > worker->workers->options->max_log &&
           control_logs_to_memory(control) && !control->process.logs_by_request &&
           !control_logs_already(control);
}

/* Reading its memory is the least that we can do to it, then a log, then a stream of events. */
static void choose_route(struct worker *worker)
{
    struct log_control *control = &worker->control;
    control->only_adopt |= worker->workers->stop || will_be_read(worker);
    if (control->only_adopt || (!control->process.obstacle && !lacks_room(worker)))
        return;
    worker->streams = can_stream(worker);
    control->only_adopt = worker->streams || !control->process.obstacle;
    if (control->only_adopt && !worker->streams) {
        struct error err;
        fail_for_memory(worker, "stays off", &err);
        msg_warn("%s", err.text);
        keep_failure(worker, &err);
    }
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct workers *workers = worker->workers;
    struct error err;
    choose_route(worker);
    wake(worker);
    if (!worker->streams) {
        settle(worker);
        tend(worker);
    }
    /* Tending may have given up a log for a stream. */
    if (worker->streams && !workers->stop)
        take_stream(worker);
    settle(worker);
    if (worker->streams)
        tend(worker);
    int status =
        worker->control.claimed ? control_release(&worker->control, RELEASE_HOLD, &err) : 0;
    if (status < 0 && status != -ENOENT)
        workers->failed = msg_report(&err);
    control_close(&worker->control);
    free(worker);
    count_down(workers, &workers->running);
    return NULL;
}

/* A thread takes a pid, under a limit that the target may share. The budget allows for one. */
static int check_pids(const struct worker *worker)
{
    struct limits limits = {0};
    if (worker->workers->running)
        limits_read(getpid(), &limits);
    bool is_short = limits_headroom(&limits, RESOURCE_PIDS).spare < SPARE_PIDS_LEAST;
    limits_free(&limits);
    if (!is_short)
        return 0;
    const struct jit_process *process = &worker->control.process;
    struct error err;
    fail(&err, EAGAIN, "cannot wake %s (pid %d): too few pids are left under pids.max",
         process->stat.comm, process->pid);
    error_fix(&err, "raise that limit, or record fewer processes at once");
    msg_warn("%s", err.text);
    keep_failure(worker, &err);
    return -EAGAIN;
}

/* One that cannot be woken needs us only to remove the logs of its launch. */
static bool needs_worker(const struct log_control *control)
{
    const struct jit_process *process = &control->process;
    return process->runtime && ((process->runtime->waker && !control->only_adopt) ||
                                (control->launched && process->logs_by_launch));
}

void worker_start(struct workers *workers, pid_t pid)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    struct error err;
    worker->workers = workers;
    int status = control_open(&worker->control, pid, &err);
    worker->control.launched = workers->options->launched;
    worker->control.only_adopt = workers->options->only_adopt;
    if (status == 0 && !needs_worker(&worker->control))
        status = -ENOTSUP;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_mutex_lock(&workers->mutex);
    if (status == 0)
        status = check_pids(worker);
    pthread_t thread;
    if (status == 0 && (status = -pthread_create(&thread, &attributes, run_worker, worker)) < 0)
        msg_warn("cannot wake pid %d: %s", pid, strerror(-status));
    workers->waking += status == 0;
    workers->running += status == 0;
    pthread_mutex_unlock(&workers->mutex);
    pthread_attr_destroy(&attributes);
    if (status < 0) {
        control_close(&worker->control);
        free(worker);
    }
}
