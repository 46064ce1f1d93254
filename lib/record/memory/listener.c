#include "record/memory/listener.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/notes.h"
#include "base/text.h"
#include "stream/record.h"

#define TIDS_PAUSE (100 * NS_PER_MS)
#define WORK_STEP (100 * NS_PER_MS)
#define BYTES_MAX (1ULL << 48)

enum {
    QUEUE_MAX = 16 << 20,
    THREADS_LOOKED_AT = 32,
    STACK_SIZE = 256 << 10,
};

static void read_tids(struct listener *listener)
{
    struct pids threads = {0};
    struct proc_status status;
    proc_threads(listener->process.pid, &threads);
    for (size_t i = 0; i < threads.count; i++)
        if (proc_status(threads.items[i], &status) == 0)
            map_put_in_cache(&listener->outer_tids, (u64)status.inner_tid)->number =
                (u64)threads.items[i];
    pids_free(&threads);
}

/* One that has gone, or never had an id, counts as the main thread. */
static pid_t outer_tid(struct listener *listener, pid_t inner)
{
    if (inner && listener->process.status.nspid_count <= 1)
        return inner;
    u64 now = monotonic_ns();
    if (inner && !map_find(&listener->outer_tids, (u64)inner) && now > listener->tids_read_at) {
        read_tids(listener);
        listener->tids_read_at = now + MAX(TIDS_PAUSE, 100 * (monotonic_ns() - now));
    }
    const struct map_slot *known = map_find(&listener->outer_tids, (u64)inner);
    return known ? (pid_t)known->number : listener->process.pid;
}

static u64 make_up(void *context, const char *name)
{
    struct listener *listener = context;
    struct buf clean = {0};
    text_clean(&clean, name);
    pthread_mutex_lock(&listener->pool->mutex);
    u64 address =
        name_log_make_up(listener->pool->names, listener->process.runtime, buf_cstr(&clean));
    pthread_mutex_unlock(&listener->pool->mutex);
    buf_free(&clean);
    return address;
}

static void take(void *context, const struct allocation *allocation)
{
    struct listener *listener = context;
    struct listener_pool *pool = listener->pool;
    if (!allocation->bytes || allocation->bytes > BYTES_MAX)
        return;
    u64 leaf = make_up(listener, allocation->type ? allocation->type : "[unknown type]");
    struct queued_object object = {
        .time = allocation->time,
        .bytes = allocation->bytes,
        .pid = listener->process.pid,
        .tid = outer_tid(listener, allocation->thread),
        .chain_length = (u32)allocation->depth + 2,
        .is_cut = allocation->is_cut,
    };
    pthread_mutex_lock(&pool->mutex);
    if (pool->queue.size > backlog_limit(QUEUE_MAX)) {
        pool->lost++;
    } else {
        buf_add(&pool->queue, &object, sizeof object);
        buf_u64(&pool->queue, PERF_CONTEXT_USER);
        buf_u64(&pool->queue, leaf);
        buf_add(&pool->queue, allocation->callers, allocation->depth * sizeof(u64));
    }
    pthread_mutex_unlock(&pool->mutex);
}

static void lose(void *context, u64 count)
{
    struct listener_pool *pool = ((struct listener *)context)->pool;
    pthread_mutex_lock(&pool->mutex);
    pool->lost += count;
    pthread_mutex_unlock(&pool->mutex);
}

static void begin(void *context)
{
    struct listener *listener = context;
    listener->has_begun = true;
    listener->state = LISTENER_SAMPLING;
}

static void note_slices(const struct jit_process *process)
{
    char *cause =
        xformat("%s (pid %d) allocates so fast that its %s samples would slow it, so they "
                "ran in slices: 'allocated' is what those saw, so trust its shares and "
                "not its total",
                process->stat.comm, process->pid, process->runtime->language);
    note_problem("memory-slices", cause,
                 "if the target may run slower, raise --max-slowdown; 100 keeps the samples on");
    free(cause);
}

static bool charge(void *context, u64 cost)
{
    struct listener *listener = context;
    struct proc_stat stat;
    u64 now = monotonic_ns();
    if (now >= listener->charged_at + WORK_STEP && proc_stat(listener->process.pid, &stat) == 0) {
        u64 cpu_time = proc_ticks_ns(stat.cpu_ticks);
        listener->work_time +=
            MAX(now - listener->charged_at, saturating_less(cpu_time, listener->cpu_time));
        listener->charged_at = now;
        listener->cpu_time = cpu_time;
        guard_see_runs(
            &listener->guard,
            proc_schedstat_sum(&(struct pids){&listener->process.pid, 1, 1}, THREADS_LOOKED_AT));
    }
    bool may_sample = guard_charge(&listener->guard, cost, listener->work_time);
    if (!may_sample && !listener->has_paused && !listener->pool->stop)
        note_slices(&listener->process);
    listener->has_paused |= !may_sample;
    return may_sample;
}

static void *listen_to(void *context)
{
    struct listener *listener = context;
    struct listener_pool *pool = listener->pool;
    struct allocation_sink sink = {take,   make_up,  lose,        begin,
                                   charge, listener, &pool->stop, &pool->rate};
    listener->guard = guard_new(pool->max_slowdown, 0);
    listener->charged_at = monotonic_ns();
    listener->cpu_time = proc_ticks_ns(listener->process.stat.cpu_ticks);
    /* Only the thread that empties the kernel's rings needs to hurry. */
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), 0));
    listener->status =
        listener->process.runtime->sample_allocations(&listener->process, &sink, &listener->why);
    if (!listener->has_begun && !jit_is_alive(&listener->process))
        listener->status = 0;
    listener->state = LISTENER_ENDED;
    return NULL;
}

static bool start_thread(struct listener *listener)
{
    pthread_attr_t attributes;
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    listener->has_thread = pthread_create(&listener->thread, &attributes, listen_to, listener) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return listener->has_thread;
}

struct listener *listener_start(struct listener_pool *pool, pid_t pid, bool has_room)
{
    struct listener *listener = xcalloc(1, sizeof *listener);
    const struct jit_process *process = &listener->process;
    listener->pool = pool;
    if (jit_inspect(pid, &listener->process) < 0 || !process->runtime ||
        !process->runtime->sample_allocations) {
        listener_close(listener);
        return NULL;
    }
    if (process->stat.state == 'T') {
        /* A request to it would be carried out after we have gone. */
        listener->status = fail(&listener->why, EAGAIN, "it is stopped");
        error_fix(&listener->why, "let it go on with 'kill -CONT %d'", pid);
    } else if (!has_room || !start_thread(listener)) {
        listener->status =
            fail(&listener->why, EAGAIN, "there is no room for a thread to listen to it");
        error_fix(&listener->why, "record fewer processes at once, or raise pids.max");
    }
    if (!listener->has_thread)
        listener->state = LISTENER_ENDED;
    return listener;
}

void listener_join(struct listener *listener)
{
    if (listener->has_thread)
        pthread_join(listener->thread, NULL);
    listener->has_thread = false;
}

void listener_close(struct listener *listener)
{
    listener_join(listener);
    jit_process_free(&listener->process);
    map_free(&listener->outer_tids);
    free(listener);
}
