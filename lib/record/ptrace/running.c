#include "record/ptrace/running.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

#include "record/ptrace/cost.h"
#include "record/ptrace/tracer.h"
#include "record/ptrace/waits.h"

enum {
    ACTIVE_MS = 250, /* we wait for a thread at ticks for this long after it ran */
    RETRY_MS = 1000, /* an exec by another thread ends a traced one without a word */
    YOUNG_MS = 1000, /* an older child is unlikely to end just now */
    /* As multiples of what the work costs. */
    SEARCH_PAUSE = 20,
    MISS_PAUSE_MAX = 30,
    PERIOD_PER_PAUSE_NS = 333333, /* whoever asks for a higher rate will pay more */
    MISSES_MAX = 8,
    STOP_PATIENCE_NS = 1000000,
};

static struct ledger *ledger_of(struct watched_thread *thread)
{
    return thread->busy->for_pool ? &thread->process->pool : &thread->busy->ledger;
}

/* The one place where a thread stands still with its registers known. Whatever else must be read
 * at the instant of a sample is read here, and the target waits for it. */
static void read_stopped(struct recording *recording, struct watched_thread *thread,
                         const struct machine_state *state)
{
    struct space *space = &thread->process->space;
    struct shot *shot = &recording->shot;
    shot->state = *state;
    shot->cpu = thread->cpu;
    space_copy_stack(space, &recording->output, thread->tid, shot);
    space_list_chain(space, shot);
}

/* A fault is the kernel's time, but leaves no trace in the registers. */
static void write_sample(struct recording *recording, struct watched_thread *thread)
{
    const struct shot *shot = &recording->shot;
    bool in_kernel = shot->state.call >= 0 || thread->busy->kernel_odds >= 1;
    s64 time =
        ledger_take(ledger_of(thread), in_kernel ? MODE_KERNEL : MODE_USER, recording->period);
    if (!time)
        return;
    space_check_files(&thread->process->space, &recording->output, thread->tid,
                      shot->state.regs[UNWIND_REG_PC]);
    waits_end(recording, thread);
    waits_write_runnable(recording, thread, shot);
    thread->written_until = monotonic_ns();
    output_sample(&recording->output, TIME_RUNNING, recording_who(thread, thread->written_until),
                  (u64)time, shot);
    recording->table.unplaced.placed += (u64)time;
}

static void take_stop(struct recording *recording, const struct tracer_stop *stop)
{
    struct watched_thread *thread = map_get(&recording->table.threads, (u32)stop->tid);
    struct busy_thread *busy = thread ? thread->busy : NULL;
    bool wanted = busy && busy->stop_asked_at;
    bool usable = wanted && stop->readable && space_is_current(&thread->process->space);
    if (usable)
        read_stopped(recording, thread, &stop->state);
    tracer_release(stop, !wanted || !busy->outside_calls);
    if (thread)
        thread->attached = false;
    if (usable) {
        ledger_of(thread)->obstacle = UNPLACED_BRIEF;
        write_sample(recording, thread);
    }
    if (busy) {
        busy->stop_asked_at = 0;
        busy->blocks++; /* the stop was one */
    }
}

void running_take_stops(struct recording *recording)
{
    tracer_acknowledge(recording->stops_fd);
    for (struct tracer_stop stop; tracer_next(&stop);)
        take_stop(recording, &stop);
}

static bool awaits_stop(const struct table *table)
{
    for (size_t i = 0; i < table->busy_count; i++)
        if (table->busy[i]->busy->stop_asked_at)
            return true;
    return false;
}

void running_await_stops(struct recording *recording, u64 patience)
{
    u64 deadline = monotonic_ns() + patience;
    for (u64 now; awaits_stop(&recording->table) && (now = monotonic_ns()) < deadline;) {
        ppoll(&(struct pollfd){.fd = recording->stops_fd, .events = POLLIN}, 1,
              &(struct timespec){.tv_nsec = (long)(deadline - now)}, NULL);
        running_take_stops(recording);
    }
}

/* The kernel keeps an ignored signal for a traced thread, and may wake another thread for it, whose
 * call then ends early. SIGCHLD is the one that comes often. */
static bool expects_ignored_signal(const struct watched_thread *thread)
{
    const struct watched_process *process = thread->process;
    u64 now = monotonic_ns();
    if (process->threads.count == 1)
        return false;
    MAP_EACH(slot, &process->table->processes)
    {
        const struct watched_process *child = slot->pointer;
        struct proc_status status;
        if (child->parent != process->pid || !child->born_at ||
            child->born_at + YOUNG_MS * NS_PER_MS < now ||
            !schedstat_is_runnable(child->pid, child->pid))
            continue;
        return proc_status(thread->tid, &status) == 0 &&
               !((status.sig_caught | status.sig_ignored | status.sig_blocked) &
                 PROC_SIGNAL_BIT(SIGCHLD));
    }
    return false;
}

/* `held` is NULL for a thread that is stopped wherever it is. */
static void ask_to_stop(struct recording *recording, struct watched_thread *thread,
                        const struct preemption *held)
{
    struct tracer_request request = {thread->tid, &thread->process->as_user, &thread->attached,
                                     held ? preempt_holds : NULL, held};
    bool awaits_child = expects_ignored_signal(thread);
    int status = awaits_child ? -EAGAIN : tracer_stop(&request);
    struct ledger *ledger = ledger_of(thread);
    if (status == -EAGAIN) {
        ledger->obstacle = awaits_child ? UNPLACED_CHILDREN : UNPLACED_NOT_PREEMPTED;
    } else if (status < 0) {
        thread->attached &= status != -ESRCH; /* an exec gave its id to another */
        ledger->obstacle = UNPLACED_REFUSED;
        recording_refused(recording, thread, status);
    } else {
        ledger->obstacle = UNPLACED_NO_STOP;
        thread->process->refusals = 0;
        thread->busy->stop_asked_at = monotonic_ns();
        thread->busy->outside_calls = held;
    }
}

static bool is_due(const struct recording *recording, const struct ledger *ledger, u64 active_at,
                   u64 now)
{
    return ledger->unseen > -recording->period / 4 && active_at + ACTIVE_MS * NS_PER_MS > now;
}

static bool thread_is_due(const struct recording *recording, const struct watched_thread *thread,
                          u64 now)
{
    return is_due(recording, &thread->busy->ledger, thread->active_at, now) &&
           now >= thread->process->retry_at &&
           now - thread->busy->stop_asked_at >= RETRY_MS * NS_PER_MS;
}

static bool pool_is_due(const struct recording *recording, const struct watched_process *process,
                        u64 now)
{
    return process->pool.unseen > recording_noise(recording, process) + recording->period / 2 &&
           is_due(recording, &process->pool, process->pool_active_at, now) &&
           now >= MAX(process->retry_at, recording->search_at);
}

/* Each that is due has a chance by the time that it is owed. One that sleeps has little. */
static struct watched_thread *choose(struct recording *recording, struct preempt_plan *plan)
{
    struct table *table = &recording->table;
    struct watched_thread *chosen = NULL;
    u64 now = monotonic_ns();
    double total = 0;
    for (size_t i = 0; i < table->busy_count; i++) {
        struct watched_thread *thread = table->busy[i];
        if (!thread_is_due(recording, thread, now))
            continue;
        plan->candidates[plan->count++] = thread;
        double owed = (double)(thread->busy->ledger.unseen + recording->period);
        owed /= thread->moved ? 1 : 16;
        if (drand48() * (total += owed) < owed) {
            chosen = thread;
            plan->process = thread->process;
        }
    }
    MAP_EACH(slot, &table->processes)
    {
        struct watched_process *process = slot->pointer;
        double owed = (double)process->pool.unseen / 4;
        if (recording->preempts && pool_is_due(recording, process, now) &&
            drand48() * (total += owed) < owed) {
            chosen = NULL;
            plan->process = process;
        }
    }
    plan->searches = plan->process && pool_is_due(recording, plan->process, now);
    return chosen;
}

static bool inspect(struct recording *recording, struct watched_thread *thread,
                    struct proc_stat *stat)
{
    int status = table_inspect(thread, stat);
    if (status < 0 && status != -ESRCH)
        thread->busy->ledger.obstacle = thread->process->pool.obstacle = UNPLACED_REFUSED;
    if (status < 0)
        recording_refused(recording, thread, status);
    return status == 0;
}

/* Where threads cannot be held, only one that has long stayed out of the kernel is stopped. */
static void sample_unheld(struct recording *recording, const struct preempt_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct watched_thread *thread = plan->candidates[i];
        struct proc_stat stat;
        if (!thread->moved || !inspect(recording, thread, &stat))
            continue;
        if (stat.state != 'R')
            thread->busy->called_at = thread->seen_at;
        thread->busy->ledger.obstacle = UNPLACED_MAKES_CALLS;
        if (table_makes_calls(thread)) {
            ledger_write_off(&thread->busy->ledger, 0, &recording->table.unplaced);
            continue;
        }
        ledger_settle(&thread->busy->ledger, 0, recording->period);
        ask_to_stop(recording, thread, NULL);
    }
}

static void act_on(struct recording *recording, const struct preemption *preemption,
                   enum preempt_result result)
{
    struct watched_thread *thread = preemption->thread;
    struct busy_thread *busy = thread->busy;
    u64 ticks = preemption->in_user + preemption->in_kernel;
    double lately = busy->user_lately + busy->system_lately;
    busy->misses = 0;
    busy->for_pool = preemption->for_pool;
    busy->kernel_odds = (double)preemption->in_kernel / (double)ticks;
    /* A tick that found several threads does not say which of them was in the kernel. */
    ledger_settle(ledger_of(thread),
                  ticks > 1 && lately > 0 ? busy->system_lately / lately : busy->kernel_odds,
                  recording->period);
    if (result == PREEMPT_HELD)
        ask_to_stop(recording, thread, preemption);
    else
        ledger_of(thread)->obstacle = UNPLACED_NOT_PREEMPTED;
}

static bool is_real_time(const struct watched_thread *thread)
{
    int policy = sched_getscheduler(thread->tid) & ~SCHED_RESET_ON_FORK;
    return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}

static void sample_at_tick(struct recording *recording, struct preempt_plan *plan,
                           struct watched_thread *chosen)
{
    struct preempter *preempter = &recording->preempter;
    struct proc_stat stat;
    if (chosen && !inspect(recording, chosen, &stat))
        return;
    bool is_likely = chosen && stat.state == 'R';
    /* Beside a real-time thread we would not run again, and could not leave. */
    if (chosen && is_real_time(chosen)) {
        chosen->busy->ledger.obstacle = UNPLACED_REAL_TIME;
        return;
    }
    int joined = ticks_join(&preempter->ticks, chosen ? chosen->cpu : plan->process->pool_cpu);
    if (joined < 0) {
        (chosen ? &chosen->busy->ledger : &plan->process->pool)->obstacle =
            joined == -EPERM ? UNPLACED_OTHER_CPU : UNPLACED_NOT_PREEMPTED;
        return;
    }
    /* While its timers are set, reading a process's clocks does not walk all its threads. */
    plan->expects_calls = plan->searches || plan->process->threads.count >= TABLE_MANY_THREADS;
    for (size_t i = 0; i < plan->count; i++) {
        struct watched_thread *thread = plan->candidates[i];
        plan->expects_calls |= thread->process == plan->process && table_makes_calls(thread);
        if (thread == chosen) {
            plan->candidates[i] = plan->candidates[0];
            plan->candidates[0] = chosen;
        }
    }

    /* Outside the cost of a miss, which sets the pause after it. */
    if (plan->expects_calls)
        preempt_expect_calls(preempter);

    struct preemption preemption;
    u64 began = own_cpu_ns();
    preempter->search_cost = 0;
    enum preempt_result result = preempt_at_tick(preempter, plan, &preemption);
    if (result != PREEMPT_MISSED) {
        preemption.thread->cpu = preempter->ticks.cpu;
        if (preemption.thread == chosen || inspect(recording, preemption.thread, &stat))
            act_on(recording, &preemption, result);
    } else if (chosen && chosen->busy && chosen->moved && ++chosen->busy->misses >= MISSES_MAX) {
        chosen->busy->ledger.obstacle = UNPLACED_NOT_PREEMPTED;
    }
    preempt_end(preempter);
    u64 now = monotonic_ns();
    if (preempter->search_cost)
        recording->search_at = now + preempter->search_cost * SEARCH_PAUSE;
    u64 pause = MIN((u64)recording->period / PERIOD_PER_PAUSE_NS, MISS_PAUSE_MAX);
    if (result == PREEMPT_MISSED && !is_likely)
        recording->try_at = now + (own_cpu_ns() - began - preempter->search_cost) * pause;
}

bool running_sample(struct recording *recording)
{
    struct preempt_plan plan = {0};
    struct watched_thread *chosen = choose(recording, &plan);
    if (!plan.process || monotonic_ns() < recording->try_at)
        return false;
    if (output_is_behind(&recording->output)) {
        (chosen ? &chosen->busy->ledger : &plan.process->pool)->obstacle = UNPLACED_SLOW_READER;
        return false;
    }
    u64 turn = recording->preempter.turn;
    if (recording->preempts)
        sample_at_tick(recording, &plan, chosen);
    else
        sample_unheld(recording, &plan);
    running_await_stops(recording, STOP_PATIENCE_NS);
    return recording->preempter.turn != turn;
}
