#include "record/ptrace/sampler.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/notes.h"
#include "record/ptrace/cost.h"
#include "record/ptrace/refusal.h"
#include "record/ptrace/running.h"
#include "record/ptrace/tracer.h"
#include "record/ptrace/waits.h"

enum {
    REFUSALS_MAX = 10,
    ROUND_MS = 100,
    WAITS_ROUND_MS = 500, /* each round cuts every open wait in two */
    ACTIVE_MS = 1000,     /* a thread's waits are looked for all the time this long after it ran */
    RETRY_MS = 1000,
    IDLE_PAUSE_MS = 40,
    LAST_STOPS_MS = 500,
    READER_PATIENCE_MS = 100,
    /* Pauses, as multiples of what the work costs. */
    SWEEP_PAUSE = 100,
    IDLE_SWEEP_PAUSE = 1000,
    LOOK_PAUSE = 20,
    /* Of a thread's `recent` time: 2% of a core makes it busy. */
    BUSY_MS = 10,
    IDLE_MS = 2,
    SAMPLE_MAX_MS = 400,    /* the most that one sample stands for, unless the rate is lower */
    POOL_SAMPLE_FACTOR = 4, /* its threads are met less often */
    SNAPSHOT_WHEN_PRESSED = 8192,
};

/* When each kind of work is due again. */
struct pace {
    u64 look_at;
    u64 round_at;
    unsigned give_way_steps;
};

void recording_refused(struct recording *recording, struct watched_thread *thread, int error)
{
    struct watched_process *process = thread->process;
    if (error == -ESRCH || ++process->refusals < REFUSALS_MAX)
        return;
    process->retry_at = monotonic_ns() + RETRY_MS * NS_PER_MS;
    map_put(&recording->refused, (u32)process->pid);
    if (!recording->refusal)
        recording->refusal = refusal_explain(thread->tid, error, &recording->why);
}

static void remove_threads(struct recording *recording, struct pids *ended)
{
    for (size_t i = 0; i < ended->count; i++) {
        struct watched_thread *thread = map_get(&recording->table.threads, (u32)ended->items[i]);
        waits_end(recording, thread);
        table_remove_thread(thread);
    }
    pids_free(ended);
}

static void remove_processes(struct recording *recording, struct pids *ended)
{
    for (size_t i = 0; i < ended->count; i++) {
        struct watched_process *process =
            map_get(&recording->table.processes, (u32)ended->items[i]);
        MAP_EACH(slot, &process->threads)
        {
            waits_end(recording, slot->pointer);
        }
        table_remove_process(process);
    }
    pids_free(ended);
}

/* A thread that has become busy brings its share of the pool's time. */
static void promote(struct watched_thread *thread, s64 gained)
{
    struct ledger *pool = &thread->process->pool;
    table_add_busy(thread, false);
    if (!thread->busy)
        return;
    thread->busy->ledger.unseen = MAX(MIN(gained, pool->unseen), 0);
    pool->unseen -= thread->busy->ledger.unseen;
}

/* False once the thread is gone. */
static bool visit(struct recording *recording, struct watched_thread *thread, bool looks)
{
    u64 last_seen = thread->seen_at, ran = thread->usage.running;
    if (!table_account(thread))
        return false;
    bool alone = thread->process->threads.count == 1;
    if (!thread->busy && thread->moved && !recording->options->off_cpu &&
        (alone || thread->recent >= BUSY_MS * NS_PER_MS))
        promote(thread, (s64)(thread->usage.running - ran));
    if (looks)
        waits_look(recording, thread, thread->seen_at - last_seen);
    return true;
}

static void sweep(struct recording *recording, struct watched_process *process)
{
    struct pids ended = {0};
    u64 began = own_cpu_ns();
    const struct watched_thread *witness = NULL;
    long moved = 0;
    table_list_threads(process);
    MAP_EACH(slot, &process->threads)
    {
        struct watched_thread *thread = slot->pointer;
        /* The time between two looks at a wait must not be lost. */
        if (!visit(recording, thread, recording->waits && thread->wait))
            pids_add(&ended, thread->tid);
        else if (!thread->busy && thread->moved && random() % ++moved == 0)
            witness = thread;
    }
    struct proc_stat stat;
    if (witness && proc_thread_stat(process->pid, witness->tid, &stat) == 0)
        process->pool_cpu = stat.cpu;
    remove_threads(recording, &ended);
    process->unswept = 0;
    process->sweep_cost = own_cpu_ns() - began;
    process->swept_at = monotonic_ns();
}

static bool sweep_is_due(const struct recording *recording, const struct watched_process *process)
{
    u64 since = monotonic_ns() - process->swept_at;
    if (process->unswept > recording_noise(recording, process))
        return since >= process->sweep_cost * SWEEP_PAUSE;
    /* Threads come and go only in a process that runs. */
    return process->active_at > process->swept_at &&
           since >= MAX(process->sweep_cost * IDLE_SWEEP_PAUSE, RETRY_MS * NS_PER_MS);
}

static s64 sample_max(const struct recording *recording)
{
    s64 turns = (s64)(recording->table.busy_count * recording->preempter.ticks.length);
    return MAX((s64)(SAMPLE_MAX_MS * NS_PER_MS), 4 * MAX(recording->period, turns));
}

static void account_busy(struct recording *recording)
{
    struct table *table = &recording->table;
    struct pids ended = {0};
    for (size_t i = table->busy_count; i-- > 0;) {
        struct watched_thread *thread = table->busy[i];
        if (!table_account(thread)) {
            pids_add(&ended, thread->tid);
            continue;
        }
        thread->process->moving += thread->moved;
        ledger_write_off(&thread->busy->ledger, sample_max(recording), &table->unplaced);
        bool rests = thread->process->threads.count > 1 ||
                     thread->active_at + ACTIVE_MS * NS_PER_MS < thread->seen_at;
        if (rests && thread->recent < IDLE_MS * NS_PER_MS && !thread->attached)
            table_remove_busy(thread);
    }
    remove_threads(recording, &ended);
}

/* The clock of a process that has been idle for long is read only when `all`. */
static void account(struct recording *recording, bool all)
{
    struct table *table = &recording->table;
    struct pids ended = {0};
    u64 now = monotonic_ns();
    table_search(table);
    MAP_EACH(slot, &table->processes)
    {
        struct watched_process *process = slot->pointer;
        bool active = MAX(process->active_at, process->born_at) + ACTIVE_MS * NS_PER_MS > now;
        process->moving = 0;
        bool wanted = all || active || table->processes.count == 1;
        if (wanted && now >= process->clock_due_at && !table_read_clock(process))
            pids_add(&ended, process->pid);
    }
    remove_processes(recording, &ended);
    account_busy(recording);
    MAP_EACH(slot, &table->processes)
    {
        struct watched_process *process = slot->pointer;
        /* Threads that have stopped cannot be met, and waiting for them takes busy ones' ticks. */
        if (process->unswept > recording_noise(recording, process))
            process->pool_active_at = process->active_at;
        if (sweep_is_due(recording, process))
            sweep(recording, process);
        if (!recording->preempts)
            process->pool.obstacle = UNPLACED_MAKES_CALLS;
        ledger_write_off(&process->pool, POOL_SAMPLE_FACTOR * sample_max(recording),
                         &table->unplaced);
    }
}

/* Many threads' stacks are more than we may hold. */
static void await_reader(struct recording *recording, u64 *patience)
{
    struct outlet *outlet = &recording->output.session->outlet;
    while (output_is_behind(&recording->output) && *patience && !outlet->error) {
        outlet_release(outlet);
        if (outlet_is_blocked(outlet) &&
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, 1) <= 0)
            --*patience;
        running_take_stops(recording);
    }
}

/* Returns what it cost. */
static u64 look_for_waits(struct recording *recording, bool all)
{
    struct pids ended = {0};
    u64 began = own_cpu_ns(), now = monotonic_ns();
    u64 patience = all ? 10 * READER_PATIENCE_MS : READER_PATIENCE_MS;
    MAP_EACH(slot, &recording->table.threads)
    {
        struct watched_thread *thread = slot->pointer;
        if (!all && thread->active_at + ACTIVE_MS * NS_PER_MS < now)
            continue;
        await_reader(recording, &patience);
        if (!visit(recording, thread, true))
            pids_add(&ended, thread->tid);
        else if (all)
            waits_flush(recording, thread);
    }
    remove_threads(recording, &ended);
    return own_cpu_ns() - began;
}

static void give_way(struct recording *recording)
{
    size_t *size = &recording->output.snapshot_size;
    if (recording->output.snapshots && *size > SNAPSHOT_WHEN_PRESSED)
        *size = MAX(*size / 2, SNAPSHOT_WHEN_PRESSED) & ~(size_t)7;
    else
        recording->period = MIN(2 * recording->period, (s64)NS_PER_SECOND);
}

/* When the first busy thread will be due a sample, if it keeps running. */
static u64 next_due(const struct recording *recording, u64 now)
{
    const struct table *table = &recording->table;
    s64 pause = recording->period;
    if (table->active_at + ACTIVE_MS * NS_PER_MS < now)
        return now + MAX((u64)pause, IDLE_PAUSE_MS * NS_PER_MS);
    for (size_t i = 0; i < table->busy_count; i++)
        if (table->busy[i]->moved)
            pause = MIN(pause, -table->busy[i]->busy->ledger.unseen);
    return now + MAX((u64)MAX(pause, 0), recording->preempter.ticks.length / 2);
}

/* Returns when to do so again. */
static u64 take_turn(struct recording *recording, struct pace *pace)
{
    u64 now = monotonic_ns();
    u64 period = (u64)recording->period;
    bool ends_round = now >= pace->round_at;
    for (; pace->give_way_steps < session_give_way_steps(); pace->give_way_steps++)
        give_way(recording);
    account(recording, ends_round);
    if (ends_round) {
        u64 cost = recording->waits ? look_for_waits(recording, true) : 0;
        u64 round = (recording->waits ? WAITS_ROUND_MS : ROUND_MS) * NS_PER_MS;
        output_round(&recording->output, monotonic_ns());
        pace->round_at = now + MAX(round, cost * LOOK_PAUSE);
    } else if (recording->waits && now >= pace->look_at) {
        u64 cost = look_for_waits(recording, false);
        /* At uneven steps, so as not to fall in step with a periodic target. */
        pace->look_at = now + MAX(period / 2 + (u64)random() % period, cost * LOOK_PAUSE);
    }
    outlet_release(&recording->output.session->outlet);
    if (!recording->options->off_cpu && running_sample(recording))
        return 0;
    u64 next = MIN(next_due(recording, monotonic_ns()), pace->round_at);
    return recording->waits ? MIN(next, pace->look_at) : next;
}

static void sample_until_end(struct recording *recording, struct session *session)
{
    u64 next = 0;
    struct pace pace = {0};
    while (session_wait(session, recording->stops_fd, next) == SESSION_RUNNING) {
        running_take_stops(recording);
        if (monotonic_ns() >= next)
            next = take_turn(recording, &pace);
    }
}

static void note_refused(const struct recording *recording)
{
    size_t count = recording->refused.count;
    if (!count)
        return;
    char *cause = xformat("%zu process%s could not be sampled: %s", count, count > 1 ? "es" : "",
                          recording->why.text);
    note_problem(recording->refusal, cause, recording->why.fix);
    free(cause);
}

static void finish(struct recording *recording)
{
    struct table *table = &recording->table;
    /* Our exit would release them too, but would not restart a call that we interrupted. */
    running_await_stops(recording, LAST_STOPS_MS * NS_PER_MS);
    account(recording, true);
    if (recording->waits)
        look_for_waits(recording, true);
    MAP_EACH(slot, &table->threads)
    {
        struct watched_thread *thread = slot->pointer;
        waits_end(recording, thread);
        if (thread->busy)
            ledger_write_off(&thread->busy->ledger, 0, &table->unplaced);
    }
    output_round(&recording->output, monotonic_ns());
    note_refused(recording);
    if (!recording->options->off_cpu)
        unplaced_note(&table->unplaced);
}

int sampler_run(struct session *session, const struct recorder_options *options, struct error *err)
{
    struct recording recording = {
        .options = options,
        .stops_fd = tracer_begin(),
        .period = (s64)(NS_PER_SECOND / options->rate),
        .waits = options->thread_time || options->off_cpu,
    };
    if (recording.stops_fd < 0)
        return fail_errno(err, "cannot wait for signals");
    srandom((unsigned)monotonic_ns());
    recording.preempts = preempt_begin(&recording.preempter, recording.stops_fd);
    output_begin(&recording.output, session, options);
    table_begin(&recording.table, &options->target, &recording.output);
    output_round(&recording.output, monotonic_ns());
    outlet_release(&session->outlet);
    session_limit(session, options->duration_ns);

    sample_until_end(&recording, session);
    finish(&recording);

    table_free(&recording.table);
    preempt_free(&recording.preempter);
    blocked_files_free(&recording.files);
    buf_free(&recording.shot.stack);
    buf_free(&recording.shot.chain);
    buf_free(&recording.shot.script);
    script_copier_free(recording.output.scripts);
    map_free(&recording.refused);
    close(recording.stops_fd);
    return 0;
}
