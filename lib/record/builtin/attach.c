/* Chooses between events on whole CPUs and events on each thread, and revises that choice.
 *
 * Events on threads disturb nobody else, so a process tree starts with those. But they cost kernel
 * memory for each thread and CPU, miss work that is shorter than a period, and are stopped and
 * started at each context switch, which takes microseconds that they do not see. A tree with many
 * threads, brief processes or brief runs therefore moves to the cgroup around it, where we may. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/notes.h"
#include "os/cgroup.h"
#include "record/builtin/state.h"

enum {
    /* Half a sample is lost with each, so this is a loss of 2.5%. */
    SAMPLES_A_DEATH_LEAST = 20,
    DEATHS_LEAST = 12,
    BRIEF_RUN_NS = 150000,
    BRIEF_RUNS_LEAST = 1000,
    THREADS_LOOKED_AT = 64,
    SMALL_MACHINE = 8,          /* CPUs */
    THREAD_EVENTS_USUAL = 3072, /* 4 MB of the kernel's */
    CHECKED_A_SCAN = 8,
    REST_PER_RESTART = 20,
};

#define RESTART_INTERVAL (250 * NS_PER_MS)

enum need {
    NEED_NONE,
    NEED_FAIRNESS_TO_THREADS, /* which starters also give */
    NEED_FAIRNESS_TO_BRIEF,
    NEED_NEWCOMERS, /* of a wanted name, from their first moment and in any cgroup */
    NEED_MEMORY,
};

/* The smallest cgroup that holds them all. */
static bool find_group(const struct pids *pids, struct cgroup_place *group)
{
    struct cgroup_mounts mounts = {0};
    struct buf text = {0};
    bool found = true;
    *group = (struct cgroup_place){0};
    cgroup_mounts_read(&mounts);
    for (size_t i = 0; i < pids->count && found; i++) {
        struct cgroup_place place;
        if (proc_read(pids->items[i], "cgroup", &text) < 0 || !proc_alive(pids->items[i]))
            continue;
        found = cgroup_place_in(&mounts, buf_cstr(&text), "perf_event", &place);
        if (!group->folder) {
            *group = place;
            continue;
        }
        while (found && !cgroup_is_inside(place.folder, group->folder))
            found = cgroup_place_up(group);
        free(place.folder);
    }
    buf_free(&text);
    cgroup_mounts_free(&mounts);
    return found && group->folder;
}

/* A container's own group may stand at the mount point too. The true root has other files. */
static bool is_whole_machine(const struct cgroup_place *group)
{
    char *path =
        xformat("%s/%s", group->folder, group->unified ? "cgroup.events" : "release_agent");
    bool whole = (access(path, F_OK) == 0) != group->unified;
    free(path);
    return whole;
}

static void close_scope(struct scope scope)
{
    if (scope.cgroup_fd >= 0)
        close(scope.cgroup_fd);
}

/* `folder` is NULL for whole CPUs. False if they are forbidden. */
static bool open_scope(const struct sampler *sampler, const char *folder, struct scope *scope)
{
    *scope = (struct scope){-1, folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1};
    if (folder && scope->cgroup_fd < 0)
        return false;
    int fd =
        open_into_ring(sampler, &sampler->sideband, &sampler->sideband_part.attr, *scope, 0, NULL);
    if (fd >= 0)
        close(fd);
    else
        close_scope(*scope);
    return fd >= 0;
}

static bool may_use_cpus(const struct sampler *sampler, const char *folder)
{
    struct scope scope;
    bool allowed = open_scope(sampler, folder, &scope);
    if (allowed)
        close_scope(scope);
    return allowed;
}

/* In the sampler's group, or in each of the target's. One that has been removed is passed over. */
static int open_on_cpus(struct sampler *sampler,
                        int (*open_events)(struct sampler *, struct scope, struct error *),
                        struct error *err)
{
    int status = 0;
    for (const struct target *link = sampler->session->target; link && status == 0;
         link = link->next) {
        struct scope scope;
        if (!open_scope(sampler, link->cgroup ? link->cgroup : sampler->group, &scope))
            continue;
        status = open_events(sampler, scope, err);
        close_scope(scope);
    }
    return status;
}

/* The old sideband is closed only once the new one runs, so that no change goes unheard. */
static int attach_cpus(struct sampler *sampler, const char *folder, struct error *err)
{
    struct holders old = sampler->sideband_events;
    close_samplers(sampler);
    holders_init(&sampler->sideband_events);
    free(sampler->group);
    sampler->group = folder ? xstrdup(folder) : NULL;
    sampler->per_thread = sampler->threads.may_repeat = false;
    sampler->filters = target_is_tree(sampler->session->target);
    int status = open_on_cpus(sampler, open_sideband, err);
    holders_release(&old);
    if (status == 0 && !sampler->session->outlet.opened) {
        members_scan(&sampler->members);
        for (size_t i = 0; i < sampler->members.pids.count; i++)
            sampler_introduce(sampler, sampler->members.pids.items[i], 0);
    }
    note_fact("sampled-by", "cpu");
    return status < 0 ? status : open_on_cpus(sampler, open_samplers, err);
}

/* Returns 1 if the events are now on whole CPUs, and 0 if they may not be. Sampling the whole
 * machine slows everybody's work and brings us everybody's samples, so it takes a better reason. */
static int attach_group(struct sampler *sampler, enum need need, struct error *err)
{
    struct cgroup_place group;
    struct pids all = {0};
    if (need == NEED_NEWCOMERS)
        proc_all(&all);
    bool confined =
        find_group(all.count ? &all : &sampler->members.pids, &group) && !is_whole_machine(&group);
    const char *folder = confined ? group.folder : NULL;
    int status = 0;
    if (confined || need == NEED_MEMORY ||
        (need != NEED_FAIRNESS_TO_THREADS && sampler->cpu_count <= SMALL_MACHINE)) {
        if (may_use_cpus(sampler, folder))
            status = attach_cpus(sampler, folder, err) < 0 ? -EIO : 1;
        else
            sampler->group_refused = true;
    }
    free(group.folder);
    pids_free(&all);
    return status;
}

/* Every context switch is a sample of thread time, so the neighbours' would flood us. Faults
 * need no whole CPUs: a thread's first is sampled at once. */
static bool samples_only_running(const struct sampler *sampler)
{
    const struct perf_event_attr *attr = &sampler->sources[0].described.attr;
    bool of_faults =
        attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN;
    return sampler->source_count && !attr->context_switch && !of_faults;
}

static u64 living_threads(const struct turnover *turnover)
{
    return turnover->threads + turnover->births -
           MIN(turnover->deaths, turnover->threads + turnover->births);
}

/* The first look is at the threads' whole lives. */
static void look_at_runs(struct sampler *sampler)
{
    if (!target_is_tree(sampler->session->target) || !samples_only_running(sampler) ||
        sampler->group_refused || sampler->runs_briefly || monotonic_ns() < sampler->next_runs)
        return;
    struct proc_schedstat now = proc_schedstat_sum(&sampler->members.pids, THREADS_LOOKED_AT);
    u64 runs = saturating_less(now.runs, sampler->runs.runs);
    sampler->runs_briefly = runs >= BRIEF_RUNS_LEAST && now.ran > sampler->runs.ran &&
                            now.ran - sampler->runs.ran < runs * BRIEF_RUN_NS;
    sampler->runs = now;
    sampler->next_runs = monotonic_ns() + 2 * RESTART_INTERVAL;
}

static enum need need_of(const struct sampler *sampler)
{
    const struct turnover *turnover = &sampler->turnover;
    if (!target_is_tree(sampler->session->target) || sampler->group_refused)
        return NEED_NONE;
    u64 living = living_threads(turnover);
    if (living >= MANY_THREADS && living * threads_events_each(sampler) > THREAD_EVENTS_USUAL)
        return NEED_MEMORY;
    if (!samples_only_running(sampler))
        return NEED_NONE;
    if (sampler->runs_briefly)
        return NEED_FAIRNESS_TO_BRIEF;
    if (turnover->deaths >= DEATHS_LEAST &&
        turnover->deaths * SAMPLES_A_DEATH_LEAST > turnover->samples)
        return NEED_FAIRNESS_TO_BRIEF;
    return living >= MANY_THREADS ? NEED_FAIRNESS_TO_THREADS : NEED_NONE;
}

static bool confines_events(const struct target *target)
{
    while (target && target->cgroup_perf_event)
        target = target->next;
    return !target;
}

int attach_target(struct sampler *sampler, struct error *err)
{
    const struct target *target = sampler->session->target;
    if ((target->kind == TARGET_ALL || confines_events(target)) &&
        may_use_cpus(sampler, target->cgroup))
        return attach_cpus(sampler, NULL, err);
    members_scan(&sampler->members);
    sampler->turnover.threads = threads_count(sampler);
    look_at_runs(sampler);
    int status = target->named && samples_only_running(sampler)
                     ? attach_group(sampler, NEED_NEWCOMERS, err)
                     : 0;
    if (status == 0 && need_of(sampler))
        status = attach_group(sampler, need_of(sampler), err);
    if (status != 0)
        return MIN(status, 0);
    sampler->per_thread = true;
    sampler->filters = target_is_tree(target) && target->no_children;
    if (samples_only_running(sampler))
        note_fact("sampled-by", "thread");
    return threads_attach(sampler, err);
}

int attach_again(struct sampler *sampler, struct error *err)
{
    if (!sampler->per_thread)
        return open_on_cpus(sampler, open_samplers, err);
    members_scan(&sampler->members);
    sampler->threads.only_samples = true;
    return threads_attach(sampler, err);
}

static bool has_left_group(struct sampler *sampler)
{
    const struct pids *pids = &sampler->members.pids;
    bool left = false;
    for (size_t i = 0; i < MIN(pids->count, CHECKED_A_SCAN) && !left; i++) {
        pid_t pid = pids->items[sampler->next_checked++ % pids->count];
        struct cgroup_place place;
        left = cgroup_place_of(pid, "perf_event", &place) &&
               !cgroup_is_inside(place.folder, sampler->group) && proc_alive(pid);
        free(place.folder);
    }
    return left;
}

/* Threads that inherited their events have no starters. */
static bool lacks_starters(const struct sampler *sampler)
{
    u64 living = living_threads(&sampler->turnover), known = sampler->turnover.threads;
    return starters_suit(sampler) && living >= MANY_THREADS && living > known + known / 8 &&
           living * (threads_events_each(sampler) + sampler->cpu_count) <= THREAD_EVENTS_MAX;
}

static int review_threads(struct sampler *sampler, struct error *err)
{
    look_at_runs(sampler);
    u64 began = monotonic_ns();
    enum need need = need_of(sampler);
    bool restart = lacks_starters(sampler);
    if (began < sampler->next_restart || (!need && !restart))
        return 0;
    members_scan(&sampler->members);
    int status = need ? attach_group(sampler, need, err) : 0;
    if (status == 0 && restart) {
        close_samplers(sampler);
        status = attach_again(sampler, err);
    }
    u64 now = monotonic_ns();
    sampler->next_restart = now + MAX((now - began) * REST_PER_RESTART, RESTART_INTERVAL);
    return MIN(status, 0);
}

int attach_review(struct sampler *sampler, struct error *err)
{
    int status = sampler->per_thread ? review_threads(sampler, err) : 0;
    bool joined = sampler->per_thread && target_may_be_joined(sampler->session->target);
    if (status < 0 || (!sampler->per_thread && !sampler->filters) ||
        !members_scan_when_due(&sampler->members))
        return status;
    if (joined)
        threads_attach_newcomers(sampler);
    else if (sampler->group && has_left_group(sampler))
        status = attach_group(sampler, NEED_MEMORY, err);
    return MIN(status, 0);
}
