#include "sampler.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/notes.h"
#include "refusal.h"
#include "roster.h"
#include "tracer.h"
#include "unwind/blocked.h"

enum {
    SPIN_NS = 100000, /* a thread on another CPU stops sooner than we could sleep and wake */
    SLICE_NS = 100000,
    OWED_PERIODS_MAX = 16,
    REFUSALS_MAX = 10,
    ROUND_MS = 100,
    WAITS_ROUND_MS = 500, /* each round cuts every open wait in two */
    ACTIVE_MS = 1000,     /* a thread is looked at on every tick for this long after it ran */
    IDLE_LOOK_MS = 250,   /* and otherwise this often */
    RETRY_MS = 1000,
    LAST_STOPS_MS = 500,
};

struct sampler {
    const struct recorder_options *options;
    struct output output;
    struct roster roster;
    struct blocked_files files;
    int stops_fd;
    s64 period;
    bool waits;
    struct map refused; /* the pids that were left out */
    const char *refusal;
    struct error why;
    struct pids ended_threads;
    struct pids ended_processes;
};

static struct sample_id who_is(const struct watched_thread *thread, u64 time)
{
    const struct watched_process *process = thread->process;
    return (struct sample_id){
        .pid = process->pid, .tid = thread->tid, .time = MAX(time, process->space.changed_at)};
}

/* A wait is dated from its beginning, and a thread's waits do not overlap. */
static void write_wait(struct sampler *sampler, struct watched_thread *thread, enum time_kind kind,
                       u64 length, u64 end)
{
    struct sample_id who = who_is(thread, MIN(MAX(end - length, thread->written_until), end));
    output_sample(&sampler->output, kind, who, length, &thread->shot);
    thread->written_until = end;
}

static void write_open_wait(struct sampler *sampler, struct watched_thread *thread)
{
    if (thread->wait_length)
        write_wait(sampler, thread, TIME_BLOCKED, thread->wait_length, thread->wait_seen_at);
    thread->wait_length = 0;
}

static void end_wait(struct sampler *sampler, struct watched_thread *thread)
{
    write_open_wait(sampler, thread);
    thread->waiting = false;
}

/* What is owed also holds our own stops and time stolen by a hypervisor. In a thread that rarely
 * blocks that adds up, hence the limit. */
static void extend_wait(struct sampler *sampler, struct watched_thread *thread, u64 unseen)
{
    s64 most = (s64)unseen + OWED_PERIODS_MAX * sampler->period;
    thread->wait_length += (u64)MAX(MIN(thread->owed[TIME_BLOCKED], most), 0);
    thread->owed[TIME_BLOCKED] = 0;
    thread->wait_seen_at = thread->seen_at;
}

static void note_refusal(struct sampler *sampler, struct watched_thread *thread, int error)
{
    struct watched_process *process = thread->process;
    if (error == -ESRCH || ++process->refusals < REFUSALS_MAX)
        return;
    process->retry_at = monotonic_ns() + RETRY_MS * NS_PER_MS;
    map_put(&sampler->refused, (u32)process->pid);
    if (!sampler->refusal)
        sampler->refusal = refusal_explain(thread->tid, error, &sampler->why);
}

static void sample_blocked(struct sampler *sampler, struct watched_thread *thread, u64 unseen)
{
    struct space *space = &thread->process->space;
    struct shot *shot = &thread->shot;
    u64 slices = thread->usage.slices;
    u64 *regs = shot->state.regs;
    int status = blocked_registers(thread->tid, regs);
    if (status < 0 && status != -EAGAIN)
        note_refusal(sampler, thread, status);
    if (status < 0)
        return;
    shot->cpu = thread->cpu;
    space_copy_stack(space, &sampler->output, thread->tid, shot);
    struct blocked_thread blocked = {&sampler->files,
                                     thread->tid,
                                     space->memory,
                                     &space->maps,
                                     {regs[UNWIND_REG_SP], shot->stack.data, shot->stack.size}};
    blocked_find_frame(&blocked, regs);
    space_list_chain(space, shot);
    /* If it ran meanwhile, the copy may not fit the registers. */
    if (!roster_account(thread) || thread->usage.slices != slices)
        return;
    thread->waiting = true;
    extend_wait(sampler, thread, unseen);
}

static void write_running(struct sampler *sampler, struct watched_thread *thread, bool ran)
{
    s64 *owed = thread->owed;
    u64 now = monotonic_ns();
    if (sampler->waits && owed[TIME_RUNNABLE] >= sampler->period / 2) {
        write_wait(sampler, thread, TIME_RUNNABLE, (u64)owed[TIME_RUNNABLE], now);
        owed[TIME_RUNNABLE] = 0;
    }
    s64 length = sampler->waits ? owed[TIME_RUNNING] : sampler->period;
    if (!ran || length <= 0)
        return;
    output_sample(&sampler->output, TIME_RUNNING, who_is(thread, now), (u64)length, &thread->shot);
    owed[TIME_RUNNING] = MIN(owed[TIME_RUNNING] - length, OWED_PERIODS_MAX * sampler->period);
    thread->written_until = now;
}

static void sample_stopped(struct sampler *sampler, const struct tracer_stop *stop)
{
    struct watched_thread *thread = map_get(&sampler->roster.threads, (u32)stop->tid);
    struct space *space = thread ? &thread->process->space : NULL;
    bool usable = thread && stop->readable && space_is_current(space);
    if (usable) {
        end_wait(sampler, thread);
        thread->shot.state = stop->state;
        thread->shot.cpu = thread->cpu;
        space_copy_stack(space, &sampler->output, stop->tid, &thread->shot);
        space_list_chain(space, &thread->shot);
        roster_account(thread);
    }
    tracer_release(stop);
    if (thread)
        thread->stop_asked_at = 0;
    if (!usable)
        return;
    /* A thread that has been woken counts as running while it is still queued for a CPU. */
    bool queued = thread->usage.slices != thread->slices_before_stop;
    bool waited = stop->state.cut_short || machine_call_waits(&stop->state);
    write_running(sampler, thread, !(queued && waited));
}

static void take_stops(struct sampler *sampler)
{
    for (struct tracer_stop stop; tracer_next(&stop);)
        sample_stopped(sampler, &stop);
}

static void sample_running(struct sampler *sampler, struct watched_thread *thread)
{
    thread->slices_before_stop = thread->usage.slices;
    int status = tracer_stop(thread->tid, &thread->process->as_user);
    if (status < 0) {
        note_refusal(sampler, thread, status);
        return;
    }
    thread->process->refusals = 0;
    u64 asked = thread->stop_asked_at = monotonic_ns();
    bool spin = thread->cpu != sched_getcpu();
    do
        take_stops(sampler);
    while (spin && thread->stop_asked_at && monotonic_ns() - asked < SPIN_NS);
}

/* Threads that share a CPU are all "running", so each is sampled only as its time accrues. A little
 * credit keeps the start of a burst as likely to be sampled as its end. */
static bool deserves_stop(const struct sampler *sampler, const struct watched_thread *thread)
{
    const s64 *owed = thread->owed;
    if (!sampler->waits)
        return owed[TIME_RUNNING] > -sampler->period;
    return !sampler->options->off_cpu &&
           MAX(owed[TIME_RUNNING], owed[TIME_RUNNABLE] / 4) >= sampler->period / 4;
}

/* False once the thread is gone. */
static bool visit_thread(struct sampler *sampler, struct watched_thread *thread)
{
    u64 last_seen = thread->seen_at;
    if (!roster_account(thread))
        return false;
    u64 now = thread->seen_at;
    bool moved = thread->active_at == now || !thread->usage.slices;
    if (thread->waiting && !moved) {
        extend_wait(sampler, thread, now - last_seen);
        return true;
    }
    end_wait(sampler, thread);
    /* An exec by another thread ends a traced one without a word, hence the second try. */
    if (now < thread->process->retry_at || now - thread->stop_asked_at < RETRY_MS * NS_PER_MS)
        return true;
    if (!sampler->waits && !(moved && deserves_stop(sampler, thread)))
        return true;

    struct proc_stat stat;
    int status = roster_inspect(&sampler->roster, thread, &stat);
    thread->cpu = stat.cpu;
    if (status < 0)
        note_refusal(sampler, thread, status);
    else if (stat.state == 'R' && deserves_stop(sampler, thread))
        sample_running(sampler, thread);
    else if (stat.state != 'R' && sampler->waits)
        sample_blocked(sampler, thread, now - last_seen);
    return true;
}

static void visit_threads(struct sampler *sampler, struct watched_process *process, u64 tick,
                          bool all)
{
    MAP_EACH(slot, &process->threads)
    {
        struct watched_thread *thread = slot->pointer;
        bool active = thread->active_at + ACTIVE_MS * NS_PER_MS > tick;
        if (thread->visited_in == tick || !(all || active))
            continue;
        thread->visited_in = tick;
        if (!visit_thread(sampler, thread))
            pids_add(&sampler->ended_threads, thread->tid);
    }
}

static void visit_process(struct sampler *sampler, struct watched_process *process, u64 tick,
                          bool all)
{
    if (!roster_read_clock(process)) {
        pids_add(&sampler->ended_processes, process->pid);
        return;
    }
    visit_threads(sampler, process, tick, false);
    u64 pause = (sampler->waits ? IDLE_LOOK_MS : RETRY_MS) * NS_PER_MS;
    if (!all && process->unexplained < sampler->period / 4 && process->listed_at + pause > tick) {
        process->unexplained = MAX(process->unexplained, -sampler->period);
        return;
    }
    roster_list_threads(&sampler->roster, process);
    visit_threads(sampler, process, tick, true);
    process->unexplained = 0;
}

static void write_open_waits(struct sampler *sampler, const struct map *threads)
{
    MAP_EACH(slot, threads)
    {
        write_open_wait(sampler, slot->pointer);
    }
}

static void remove_ended(struct sampler *sampler)
{
    struct roster *roster = &sampler->roster;
    while (sampler->ended_threads.count) {
        pid_t tid = sampler->ended_threads.items[--sampler->ended_threads.count];
        struct watched_thread *thread = map_get(&roster->threads, (u32)tid);
        write_open_wait(sampler, thread);
        roster_remove_thread(roster, thread);
    }
    while (sampler->ended_processes.count) {
        pid_t pid = sampler->ended_processes.items[--sampler->ended_processes.count];
        struct watched_process *process = map_get(&roster->processes, (u32)pid);
        write_open_waits(sampler, &process->threads);
        roster_remove_process(roster, process);
    }
}

static void take_tick(struct sampler *sampler, bool ends_round)
{
    roster_search(&sampler->roster);
    u64 tick = monotonic_ns();
    MAP_EACH(slot, &sampler->roster.processes)
    {
        visit_process(sampler, slot->pointer, tick, ends_round && sampler->waits);
    }
    remove_ended(sampler);
    if (!ends_round)
        return;
    write_open_waits(sampler, &sampler->roster.threads);
    output_round(&sampler->output, monotonic_ns());
}

static bool awaits_stop(const struct sampler *sampler)
{
    MAP_EACH(slot, &sampler->roster.threads)
    {
        if (((const struct watched_thread *)slot->pointer)->stop_asked_at)
            return true;
    }
    return false;
}

/* Our exit would release them too, but would not restart a call that we interrupted. */
static void take_last_stops(struct sampler *sampler)
{
    u64 deadline = monotonic_ns() + LAST_STOPS_MS * NS_PER_MS;
    for (take_stops(sampler); awaits_stop(sampler) && monotonic_ns() < deadline;) {
        poll(&(struct pollfd){.fd = sampler->stops_fd, .events = POLLIN}, 1, 10);
        tracer_acknowledge(sampler->stops_fd);
        take_stops(sampler);
    }
}

static void sample_until_end(struct sampler *sampler, struct session *session)
{
    u64 period = (u64)sampler->period;
    u64 round = (sampler->waits ? WAITS_ROUND_MS : ROUND_MS) * NS_PER_MS;
    u64 slot = monotonic_ns();
    u64 next = slot;
    while (session_wait(session, sampler->stops_fd, next) == SESSION_RUNNING) {
        u64 now = monotonic_ns();
        tracer_acknowledge(sampler->stops_fd);
        take_stops(sampler);
        if (now >= next) {
            take_tick(sampler, now - sampler->output.last_round >= round);
            /* Anywhere in each period, so as not to fall in step with a periodic target. */
            slot = MAX(slot + period, now - MIN(now, period));
            next = slot + (u64)random() % period;
        }
        outlet_release(&session->outlet);
    }
}

static void note_refused(const struct sampler *sampler)
{
    size_t count = sampler->refused.count;
    if (!count)
        return;
    char *cause = xformat("%zu process%s could not be sampled: %s", count, count > 1 ? "es" : "",
                          sampler->why.text);
    note_problem(sampler->refusal, cause, sampler->why.fix);
    free(cause);
}

int sampler_run(struct session *session, const struct recorder_options *options, struct error *err)
{
    struct sampler sampler = {
        .options = options,
        .stops_fd = tracer_begin(),
        .period = (s64)(NS_PER_SECOND / options->rate),
        .waits = options->thread_time || options->off_cpu,
    };
    if (sampler.stops_fd < 0)
        return fail_errno(err, "cannot wait for signals");
    /* Otherwise a target on our CPU is found mostly when it blocks, and is held for longer. */
    session_shorten_slice(SLICE_NS);
    srandom((unsigned)monotonic_ns());
    output_begin(&sampler.output, session, options);
    roster_begin(&sampler.roster, &options->target, &sampler.output);
    output_round(&sampler.output, monotonic_ns());
    outlet_release(&session->outlet);
    session_limit(session, options->duration_ns);

    sample_until_end(&sampler, session);
    if (sampler.waits)
        take_tick(&sampler, true);
    take_last_stops(&sampler);
    output_round(&sampler.output, monotonic_ns());
    note_refused(&sampler);

    roster_free(&sampler.roster);
    blocked_files_free(&sampler.files);
    map_free(&sampler.refused);
    pids_free(&sampler.ended_threads);
    pids_free(&sampler.ended_processes);
    close(sampler.stops_fd);
    return 0;
}
