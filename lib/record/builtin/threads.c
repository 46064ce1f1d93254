/* Opens events on each thread of the target. Threads and children that come later inherit them. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/notes.h"
#include "record/builtin/state.h"
#include "record/pmu/host.h"

enum {
    LISTINGS = 3, /* of a process's threads, or of the tree, while it goes on making new ones */
    THREADS_BETWEEN_DRAINS = 32,
    SPARE_FDS = 64,
};

struct ranked_thread {
    pid_t tid;
    u64 cpu_ticks;
    u64 cpus;
};

static bool is_program(pid_t pid, struct proc_stat *stat)
{
    return proc_stat(pid, stat) == 0 && !stat->kernel_thread && proc_stat_alive(stat);
}

u64 threads_count(const struct sampler *sampler)
{
    const struct pids *pids = &sampler->members.pids;
    struct proc_stat stat;
    u64 count = 0;
    for (size_t i = 0; i < pids->count; i++)
        count += is_program(pids->items[i], &stat) ? stat.threads : 0;
    return count;
}

u64 threads_events_each(const struct sampler *sampler)
{
    return sampler->cpu_count * (1 + sampler->source_count);
}

static int busiest_first(const void *a, const void *b)
{
    const struct ranked_thread *left = a, *right = b;
    if (left->cpu_ticks != right->cpu_ticks)
        return left->cpu_ticks > right->cpu_ticks ? -1 : 1;
    return left->tid - right->tid;
}

/* The threads that have run the most get the events. */
static void ration(struct sampler *sampler)
{
    const struct pids *pids = &sampler->members.pids;
    struct pids tids = {0};
    for (size_t i = 0; i < pids->count; i++)
        proc_threads(pids->items[i], &tids);
    struct ranked_thread *ranked = xcalloc(tids.count + 1, sizeof *ranked);
    size_t count = 0;
    for (size_t i = 0; i < tids.count; i++) {
        pid_t tid = tids.items[i];
        struct proc_stat stat;
        cpu_set_t allowed;
        if (proc_thread_stat(tid, tid, &stat) == 0 && !stat.kernel_thread &&
            sched_getaffinity(tid, sizeof allowed, &allowed) == 0)
            ranked[count++] = (struct ranked_thread){tid, stat.cpu_ticks, (u64)CPU_COUNT(&allowed)};
    }
    qsort(ranked, count, sizeof *ranked, busiest_first);
    u64 events = 0;
    for (size_t i = 0; i < count; i++) {
        events += ranked[i].cpus * (1 + sampler->source_count);
        if (events > THREAD_EVENTS_MAX)
            map_put(&sampler->threads.passed_over, (u64)ranked[i].tid);
    }
    sampler->threads.left_out = MAX(sampler->threads.left_out, sampler->threads.passed_over.count);
    free(ranked);
    pids_free(&tids);
}

static void plan_events(struct sampler *sampler)
{
    struct thread_events *threads = &sampler->threads;
    u64 count = threads_count(sampler), events = count * threads_events_each(sampler);
    u64 with_starters = events + count * sampler->cpu_count;
    sampler->turnover = (struct turnover){.threads = count};
    threads->frugal = events > THREAD_EVENTS_MAX;
    threads->with_starters = count >= MANY_THREADS && starters_suit(sampler) &&
                             with_starters <= THREAD_EVENTS_MAX &&
                             with_starters + SPARE_FDS < (u64)holders_ceiling();
    map_free(&threads->passed_over);
    if (threads->frugal)
        ration(sampler);
}

static int attach_thread(struct sampler *sampler, pid_t tid, struct error *err)
{
    struct scope scope = {tid, -1};
    if (map_find(&sampler->threads.passed_over, (u64)tid))
        return 0;
    int status = sampler->threads.only_samples ? 0 : open_sideband(sampler, scope, err);
    if (status == 0)
        status = open_samplers(sampler, scope, err);
    return status == -ESRCH ? 0 : status;
}

/* Attaches to the listed threads that are not yet in `done`. */
static int attach_listed(struct sampler *sampler, const struct pids *tids, struct map *done,
                         struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < tids->count && status == 0; i++) {
        if (map_find(done, (u64)tids->items[i]))
            continue;
        map_put(done, (u64)tids->items[i]);
        status = attach_thread(sampler, tids->items[i], err);
        if (done->count % THREADS_BETWEEN_DRAINS == 0)
            drain_rings(sampler);
    }
    return status;
}

/* A thread born meanwhile has inherited its maker's events or not, and nothing tells which. It is
 * given its own, and drain.c drops the repeats. */
static int attach_process(struct sampler *sampler, pid_t pid, struct error *err)
{
    struct pids tids = {0};
    struct map done = {0};
    int status = 0;
    for (int listing = 0; listing < LISTINGS && status == 0; listing++) {
        size_t before = done.count;
        tids.count = 0;
        proc_threads(pid, &tids);
        status = attach_listed(sampler, &tids, &done, err);
        if (done.count == before)
            break;
        sampler->threads.may_repeat |= listing > 0;
    }
    /* Only now is every change to its threads and mappings heard of. */
    if (status == 0 && !sampler->threads.only_samples) {
        map_remove(&sampler->known, (u64)pid);
        sampler_introduce(sampler, pid, 0);
    }
    pids_free(&tids);
    map_free(&done);
    return status;
}

static void skip_process(struct sampler *sampler, const struct error *why)
{
    if (!sampler->threads.refused++)
        sampler->threads.refusal = *why;
}

/* Each pid that was named must work, at first. Other processes may belong to other users. */
static bool must_work(const struct sampler *sampler, pid_t pid, int status)
{
    return !sampler->session->outlet.opened && (pids_has(&sampler->session->target->pids, pid) ||
                                                (status != -EACCES && status != -EPERM));
}

/* Returns how many members were new, or a negative errno. */
static int attach_members(struct sampler *sampler, struct error *err)
{
    const struct pids *pids = &sampler->members.pids;
    struct proc_stat stat;
    int count = 0;
    for (size_t i = 0; i < pids->count; i++) {
        pid_t pid = pids->items[i];
        if (map_find(&sampler->threads.followed, (u64)pid))
            continue;
        map_put(&sampler->threads.followed, (u64)pid);
        if (!is_program(pid, &stat))
            continue;
        /* It may be a child whose FORK is still on its way. */
        sampler->threads.may_repeat |= sampler->threads.begun;
        int status = attach_process(sampler, pid, err);
        if (status < 0 && must_work(sampler, pid, status))
            return status;
        if (status < 0)
            skip_process(sampler, err);
        else if (sampler->threads.begun &&
                 proc_start_monotonic_ns(&stat) > sampler->threads.began_at)
            sampler->threads.unfound_ns += proc_ticks_ns(stat.cpu_ticks);
        count++;
    }
    sampler->threads.begun = true;
    return count;
}

int threads_attach(struct sampler *sampler, struct error *err)
{
    struct thread_events *threads = &sampler->threads;
    plan_events(sampler);
    map_free(&threads->followed);
    threads->refused = 0;
    threads->begun = false;
    threads->began_at = monotonic_ns();
    int count = attach_members(sampler, err);
    if (count > 0 && (size_t)count == threads->refused && !sampler->session->outlet.opened)
        return -EACCES;
    for (int listing = 1; listing < LISTINGS && count > 0; listing++) {
        members_scan(&sampler->members);
        drain_rings(sampler);
        count = attach_members(sampler, err);
    }
    threads->only_samples = false;
    return MIN(count, 0);
}

void threads_attach_newcomers(struct sampler *sampler)
{
    struct thread_events *threads = &sampler->threads;
    const struct pids *pids = &sampler->members.pids;
    struct error why;
    drain_rings(sampler);
    if (sampler->sideband_events.count + sampler->sample_events.count < THREAD_EVENTS_MAX)
        attach_members(sampler, &why);
    /* A pid that has left the list may come back as another process. One that was born since the
     * listing gets until the next scan. */
    struct map present = {0};
    for (size_t i = 0; i < pids->count; i++)
        map_put(&present, (u64)pids->items[i]);
    MAP_EACH(slot, &threads->followed)
    {
        if (slot->number)
            map_put(&present, slot->key);
    }
    map_free(&threads->followed);
    threads->followed = present;
}

void threads_note_gaps(const struct sampler *sampler)
{
    const struct thread_events *threads = &sampler->threads;
    struct error why;
    if (threads->unfound_ns)
        note_fact("unsampled", "%" PRIu64 " new processes, before they were found",
                  threads->unfound_ns);
    if (threads->refused) {
        fail(&why, EACCES, "%zu of the target's processes could not be recorded: %s",
             threads->refused, threads->refusal.text);
        note_problem("skipped-processes", why.text, threads->refusal.fix);
    }
    if (threads->left_out) {
        fail(&why, ENOMEM,
             "the %zu threads that had run least were not recorded: events for every "
             "thread on %zu CPUs would take too much of the kernel's memory, and whole CPUs "
             "could not be sampled",
             threads->left_out, sampler->cpu_count);
        host_fix_capability(&why, "PERFMON", "kernel.perf_event_paranoid=0");
        note_problem("skipped-threads", why.text, why.fix);
    }
}

void threads_free(struct thread_events *threads)
{
    map_free(&threads->followed);
    map_free(&threads->passed_over);
    map_free(&threads->counted);
}
