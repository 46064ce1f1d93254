#include "record/ptrace/preempt.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "record/ptrace/cost.h"

enum {
    SLICE_NS = 100000,
    SETUP_NS = 50000, /* from choosing a tick to being asleep */
    /* From a wake-up to the switch, if the interrupt has more to do, or preemption is lazy. */
    CLOSE_NS = 25000,
    LAZY_EVIDENCE = 8,
    SIBLINGS_WAIT_NS = 150000,
    LONG_CALL_MS = 64,
    SEARCH_MAX_NS = 1000000, /* by then another CPU may take the thread */
    FRESH_TRIES = 4,
    FRESH_READINGS = 3,
    SEARCH_SLICE_NS = 10000000,
};

/* A process's tick clocks. */
struct charged {
    u64 all;
    u64 user;
};

/* One sleep of ours. */
struct wakeup {
    struct last_switch own;
    u64 delay; /* 0 if the wake-up itself made the scheduler switch */
};

bool preempt_begin(struct preempter *preempter, int stops_fd)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &set, NULL);
    *preempter = (struct preempter){
        .stops_fd = stops_fd,
        .alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
        .fired_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK),
        .usage_fd = schedstat_open(getpid(), getpid(), "schedstat"),
        .switch_fd = schedstat_open(getpid(), getpid(), "sched"),
    };
    ticks_begin(&preempter->ticks);
    struct schedstat usage;
    struct last_switch last;
    preempter->reading_ns = UINT64_MAX;
    for (int trial = 0; trial < 16; trial++) {
        u64 began = monotonic_ns();
        schedstat_read(preempter->usage_fd, &usage);
        u64 took = monotonic_ns() - began;
        preempter->reading_ns = MIN(preempter->reading_ns, MAX(took, 500));
    }
    /* Otherwise a waking thread has to wait for the running one's slice to end. */
    session_hurry();
    session_shorten_slice(SLICE_NS);
    return preempter->alarm_fd >= 0 && preempter->fired_fd >= 0 &&
           schedstat_read(preempter->usage_fd, &usage) && usage.slices &&
           schedstat_read_switch(preempter->switch_fd, &last);
}

void preempt_free(struct preempter *preempter)
{
    int fds[] = {preempter->alarm_fd, preempter->fired_fd, preempter->usage_fd,
                 preempter->switch_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    ticks_free(&preempter->ticks);
}

/* A tick that falls between the two readings then counts as the kernel's, which is the safe side.
 */
static bool read_charged(pid_t pid, bool is_start, struct charged *charged)
{
    return (!is_start || process_clock_read(pid, PROCESS_TICKS, &charged->all)) &&
           process_clock_read(pid, PROCESS_USER_TICKS, &charged->user) &&
           (is_start || process_clock_read(pid, PROCESS_TICKS, &charged->all));
}

static size_t take_fired(const struct preempter *preempter)
{
    struct signalfd_siginfo fired[PREEMPT_TIMER_BATCH + 1];
    size_t count = 0;
    ssize_t size;
    do {
        size = read(preempter->fired_fd, fired, sizeof fired);
        count += (size_t)MAX(size, 0) / sizeof *fired;
    } while (size == sizeof fired);
    return count;
}

void preempt_expect_calls(struct preempter *preempter)
{
    if (!preempter->timers_tried)
        preempter->timers_deferred = ticks_defer_timers();
    preempter->timers_tried = true;
}

/* They all expire with the process's next tick. Each thread that the tick finds running fires one
 * batch, so their number tells how many of those threads have got back to user mode. While they
 * are set, the kernel advances the process's own CPU clock only at ticks and switches. */
static void set_timers(struct preempter *preempter, const struct watched_process *process)
{
    size_t batches = MIN(MAX(process->moving, 1), PREEMPT_BATCHES_MAX);
    size_t wanted = preempter->timers_deferred ? (batches - 1) * PREEMPT_TIMER_BATCH + 1 : 0;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    for (timer_t *timer = preempter->timers; preempter->timer_count < wanted; timer++) {
        if (timer_create(process_clock(process->pid, PROCESS_TICKS), &event, timer) < 0)
            return;
        preempter->timer_count++;
        timer_settime(*timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    }
}

void preempt_end(struct preempter *preempter)
{
    if (preempter->searched)
        session_shorten_slice(SLICE_NS);
    preempter->searched = false;
    if (!preempter->timer_count)
        return;
    while (preempter->timer_count)
        timer_delete(preempter->timers[--preempter->timer_count]);
    take_fired(preempter);
}

/* Returns 1 if we slept once and `fd` woke us, 0 if the time ran out, and otherwise -1. */
static int sleep_on(const struct preempter *preempter, int fd, u64 timeout, struct wakeup *wakeup)
{
    struct pollfd polled[] = {{.fd = fd, .events = POLLIN},
                              {.fd = preempter->stops_fd, .events = POLLIN}};
    struct schedstat before, after;
    if (!schedstat_read(preempter->usage_fd, &before))
        return -1;
    int ready = ppoll(polled, COUNT_OF(polled), &(struct timespec){.tv_nsec = (long)timeout}, NULL);
    if (ready <= 0 || polled[1].revents)
        return ready == 0 ? 0 : -1;
    /* First, since the scheduler's next look at this CPU overwrites it. */
    if (!schedstat_read_switch(preempter->switch_fd, &wakeup->own) ||
        !schedstat_read(preempter->usage_fd, &after) || after.slices != before.slices + 1)
        return -1;
    wakeup->delay = after.runnable - before.runnable;
    return 1;
}

/* How a thread left the CPU that we woke on. */
struct departure {
    u64 delay;    /* after our wake-up */
    bool blocked; /* it has given a CPU up since we last asked, which may be how it left */
};

/* Whether the thread had our CPU when we woke. Either we got it next, or a third did and the thread
 * has not run since. Other CPUs' clocks may agree with ours, so then its CPU is checked too. */
static bool came_before_us(const struct preempter *preempter, struct watched_thread *thread,
                           const struct wakeup *wakeup, struct preemption *preemption,
                           struct departure *departure)
{
    struct schedstat usage;
    struct last_switch last;
    struct proc_stat stat;
    u64 woken = wakeup->own.time - wakeup->delay;
    if (!schedstat_read(thread->busy->usage_fd, &usage) ||
        !schedstat_read_switch(thread->busy->switch_fd, &last))
        return false;
    if (last.time != wakeup->own.time &&
        (!wakeup->delay || last.time - woken > CLOSE_NS ||
         proc_thread_stat(thread->process->pid, thread->tid, &stat) < 0 ||
         stat.cpu != preempter->ticks.cpu || stat.state != 'R'))
        return false;
    *departure = (struct departure){last.time - woken, last.blocks != thread->busy->blocks};
    if (departure->blocked)
        thread->busy->called_at = monotonic_ns();
    thread->busy->blocks = last.blocks;
    preemption->thread = thread;
    preemption->slices = usage.slices;
    return true;
}

/* An answer that took long may be stale: we were preempted ourselves, or our virtual CPU was. */
bool preempt_holds(const void *preemption)
{
    const struct preemption *held = preemption;
    for (int tries = 0; tries < FRESH_TRIES; tries++) {
        struct schedstat usage;
        u64 asked = monotonic_ns();
        if (!schedstat_read(held->thread->busy->usage_fd, &usage) || usage.slices != held->slices)
            return false;
        if (monotonic_ns() - asked <= held->fresh_ns)
            return true;
    }
    return false;
}

/* The other threads that the tick found running must fire their timers first, while ours is held.
 */
static bool await_siblings(const struct preempter *preempter, size_t siblings)
{
    size_t wanted = siblings * PREEMPT_TIMER_BATCH;
    if (wanted >= preempter->timer_count)
        return false;
    size_t fired = take_fired(preempter);
    for (u64 limit = monotonic_ns() + SIBLINGS_WAIT_NS; fired < wanted && monotonic_ns() < limit;)
        fired += take_fired(preempter);
    return fired == wanted;
}

/* A thread that an earlier tick found in a call, and that has waited since, may fire a timer too.
 * It has to get a CPU for that. */
static u64 slices_of_siblings(const struct watched_thread *thread)
{
    u64 slices = 0;
    const struct table *table = thread->process->table;
    for (size_t i = 0; i < table->busy_count; i++) {
        const struct watched_thread *other = table->busy[i];
        struct schedstat usage;
        if (other != thread && other->process == thread->process &&
            schedstat_read(other->busy->usage_fd, &usage))
            slices += usage.slices;
    }
    return slices;
}

/* The run time of the process's other threads, or some number once it is gone. */
static u64 time_of_siblings(const struct watched_thread *thread)
{
    u64 total = 0;
    struct schedstat usage = {0};
    process_clock_read(thread->process->pid, PROCESS_RUN_TIME, &total);
    schedstat_read(thread->busy->usage_fd, &usage);
    return total - usage.running;
}

/* Sleeps until the last timer fires, for as long as the thread keeps running. */
static bool await_return(const struct preempter *preempter, const struct watched_thread *thread,
                         struct wakeup *wakeup)
{
    u64 limit = monotonic_ns() + LONG_CALL_MS * NS_PER_MS;
    u64 step = preempter->ticks.length;
    for (struct schedstat last = thread->usage, usage;; last = usage) {
        int woken = sleep_on(preempter, preempter->fired_fd, step, wakeup);
        if (woken)
            return woken > 0;
        if (!schedstat_read(thread->busy->usage_fd, &usage) ||
            usage.running - last.running < step / 2 || monotonic_ns() > limit)
            return false;
    }
}

/* Where preemption is lazy no wake-up is exact; but there a close one cannot end inside a call. */
static bool was_at_once(struct preempter *preempter, const struct departure *departure)
{
    if (!departure->delay) {
        preempter->exact_wakeups++;
        return true;
    }
    if (departure->delay > CLOSE_NS || departure->blocked)
        return false;
    return ++preempter->close_wakeups > LAZY_EVIDENCE * (preempter->exact_wakeups + 1);
}

static enum preempt_result follow_out_of_call(struct preempter *preempter,
                                              struct preemption *preemption, u64 ticked)
{
    struct watched_thread *thread = preemption->thread;
    bool alone = thread->process->threads.count == 1;
    u64 slices = alone ? 0 : slices_of_siblings(thread);
    u64 time = time_of_siblings(thread);
    if (!await_siblings(preempter, preemption->in_user + preemption->in_kernel - 1))
        return preemption->in_user + preemption->in_kernel > 1 ? PREEMPT_IN_CALL : PREEMPT_RAN_ON;
    if (!preempt_holds(preemption))
        return PREEMPT_RAN_ON;

    struct wakeup wakeup;
    struct departure departure;
    u64 ticked_now;
    if (!await_return(preempter, thread, &wakeup))
        return PREEMPT_IN_CALL;
    if (!came_before_us(preempter, thread, &wakeup, preemption, &departure) ||
        !was_at_once(preempter, &departure) ||
        !process_clock_read(thread->process->pid, PROCESS_TICKS, &ticked_now))
        return PREEMPT_RAN_ON;
    /* A later tick may have given another thread the timer to fire. */
    if ((ticked_now != ticked && time_of_siblings(thread) != time) ||
        (!alone && slices_of_siblings(thread) != slices))
        return PREEMPT_IN_CALL;
    return PREEMPT_HELD;
}

static bool sleep_until_tick(struct preempter *preempter, struct wakeup *wakeup)
{
    u64 tick = ticks_next(&preempter->ticks, monotonic_ns() + SETUP_NS);
    /* A nanosecond later, so that the same interrupt runs the tick first. */
    struct itimerspec alarm = {
        .it_value = {(time_t)((tick + 1) / NS_PER_SECOND), (long)((tick + 1) % NS_PER_SECOND)}};
    return timerfd_settime(preempter->alarm_fd, TFD_TIMER_ABSTIME, &alarm, NULL) == 0 &&
           sleep_on(preempter, preempter->alarm_fd, 10 * preempter->ticks.length, wakeup) > 0;
}

/* A tick is shortened by the time that a hypervisor took. */
static u64 count_ticks(const struct preempter *preempter, u64 time)
{
    return (time + preempter->ticks.length - 1) / preempter->ticks.length;
}

static bool note_ticks(const struct preempter *preempter, struct watched_process *process)
{
    struct charged charged;
    if (process->ticks_read_in == preempter->turn)
        return true;
    if (!read_charged(process->pid, true, &charged))
        return false;
    process->ticks = charged.all;
    process->user_ticks = charged.user;
    process->ticks_read_in = preempter->turn;
    return true;
}

/* Nothing says which thread had a CPU, so each is asked. The thread waits for us meanwhile. */
static bool search_pool(struct preempter *preempter, struct watched_process *process,
                        const struct wakeup *wakeup, struct preemption *preemption,
                        struct departure *departure)
{
    const struct map *threads = &process->threads;
    u64 began = own_cpu_ns();
    u64 limit = monotonic_ns() + SEARCH_MAX_NS;
    size_t first = (size_t)random();
    bool found = false;
    session_shorten_slice(SEARCH_SLICE_NS);
    preempter->searched = true;
    for (size_t i = 0; i < threads->capacity && !found; i++) {
        const struct map_slot *slot = &threads->slots[(first + i) % threads->capacity];
        struct watched_thread *thread = slot->used ? slot->pointer : NULL;
        if (thread && monotonic_ns() > limit)
            break;
        if (!thread || thread->busy || !schedstat_is_runnable(process->pid, thread->tid))
            continue;
        table_account(thread);
        table_add_busy(thread, true);
        if (!thread->busy)
            break;
        found = came_before_us(preempter, thread, wakeup, preemption, departure);
        if (!found)
            table_remove_busy(thread);
    }
    preempter->search_cost += own_cpu_ns() - began;
    return preemption->for_pool = found;
}

static bool find_preempted(struct preempter *preempter, const struct preempt_plan *plan,
                           const struct wakeup *wakeup, struct preemption *preemption,
                           struct departure *departure, struct charged *after)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct watched_thread *thread = plan->candidates[i];
        struct schedstat usage;
        if (!schedstat_read(thread->busy->usage_fd, &usage) ||
            usage.running == thread->usage.running ||
            !came_before_us(preempter, thread, wakeup, preemption, departure))
            continue;
        return thread->process->ticks_read_in == preempter->turn &&
               read_charged(thread->process->pid, false, after) &&
               after->all != thread->process->ticks;
    }
    return plan->searches && read_charged(plan->process->pid, false, after) &&
           after->all != plan->process->ticks &&
           search_pool(preempter, plan->process, wakeup, preemption, departure);
}

enum preempt_result preempt_at_tick(struct preempter *preempter, const struct preempt_plan *plan,
                                    struct preemption *preemption)
{
    *preemption = (struct preemption){.fresh_ns = FRESH_READINGS * preempter->reading_ns};
    preempter->turn++;
    if (plan->expects_calls)
        set_timers(preempter, plan->process);
    for (size_t i = 0; i < plan->count; i++)
        note_ticks(preempter, plan->candidates[i]->process);

    struct wakeup wakeup;
    struct departure departure;
    struct charged after;
    if (!note_ticks(preempter, plan->process) || !sleep_until_tick(preempter, &wakeup) ||
        !find_preempted(preempter, plan, &wakeup, preemption, &departure, &after))
        return PREEMPT_MISSED;
    struct watched_thread *thread = preemption->thread;
    u64 user = after.user - thread->process->user_ticks;
    preemption->in_user = count_ticks(preempter, user);
    preemption->in_kernel = count_ticks(preempter, after.all - thread->process->ticks - user);

    /* A thread that makes no calls cannot have got into one in the moment that we may have lost. */
    bool close = departure.delay <= CLOSE_NS;
    if (!preemption->in_kernel && (!departure.delay || (close && !table_makes_calls(thread))))
        return PREEMPT_HELD;
    bool lone_tick = preemption->in_user + preemption->in_kernel == 1;
    if (!plan->expects_calls || thread->process != plan->process || !(close || lone_tick))
        return PREEMPT_RAN_ON;
    if (!preempter->timer_count)
        return preemption->in_kernel ? PREEMPT_IN_CALL : PREEMPT_RAN_ON;
    return follow_out_of_call(preempter, preemption, after.all);
}
