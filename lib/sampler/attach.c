/* Opens the events: on whole CPUs where the target and our privileges allow, else on each thread.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "pmu/explain.h"
#include "pmu/open.h"
#include "procfs/cgroup.h"
#include "procfs/identity.h"
#include "sampler/state.h"

enum {
    LISTINGS = 3, /* of a process's threads, while it goes on making new ones */
    THREADS_BETWEEN_DRAINS = 32,
};

#define SCAN_INTERVAL (250 * NS_PER_MS)

/* What an event is opened on. */
struct subject {
    pid_t tid; /* -1 for a whole CPU */
    int cgroup_fd;
};

static int open_event(const struct perf_event_attr *attr, struct subject subject, int cpu)
{
    if (subject.cgroup_fd >= 0)
        return pmu_open(attr, subject.cgroup_fd, cpu, -1, PERF_FLAG_PID_CGROUP);
    int fd = pmu_open(attr, subject.tid, cpu, -1, 0);
    struct identity own;
    if (fd == -EACCES && subject.tid > 0 &&
        identity_assume(subject.tid, IDENTITY_WHOLE, &own) > 0) {
        fd = pmu_open(attr, subject.tid, cpu, -1, 0);
        identity_restore(&own);
    }
    return fd;
}

static int open_part(struct sampler *sampler, const struct source *source,
                     const struct pmu_part *part, struct subject subject, struct error *err)
{
    struct perf_event_attr attr = part->attr;
    attr.inherit = subject.tid > 0;
    for (size_t i = 0; i < sampler->cpu_count; i++) {
        int cpu = sampler->cpus[i];
        if (!pmu_part_has_cpu(part, cpu))
            continue;
        int fd = open_event(&attr, subject, cpu);
        if (fd < 0) {
            pmu_explain_open(&attr, subject.tid, cpu, fd, err);
            return fd;
        }
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, source->rings[i].fd) < 0) {
            int status = fail_errno(err, "the event does not take a shared ring");
            close(fd);
            return status;
        }
        holders_keep(&sampler->holders, fd);
    }
    return 0;
}

static int open_source(struct sampler *sampler, const struct source *source, struct subject subject,
                       struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < source->event->part_count && status == 0; i++)
        status = open_part(sampler, source, &source->event->parts[i], subject, err);
    return status;
}

static int open_samplers(struct sampler *sampler, struct subject subject, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < sampler->source_count && status == 0; i++)
        status = open_source(sampler, &sampler->sources[i], subject, err);
    return status;
}

/* Attaches to the listed threads that are not yet in `done`. */
static int attach_listed(struct sampler *sampler, const struct pids *threads, struct map *done,
                         struct error *err)
{
    for (size_t i = 0; i < threads->count; i++) {
        struct subject subject = {threads->items[i], -1};
        if (map_find(done, (u64)subject.tid))
            continue;
        map_put(done, (u64)subject.tid);
        int status = open_source(sampler, &sampler->sideband, subject, err);
        if (status == 0)
            status = open_samplers(sampler, subject, err);
        if (status < 0 && status != -ESRCH)
            return status;
        if (done->count % THREADS_BETWEEN_DRAINS == 0)
            drain_rings(sampler);
    }
    return 0;
}

/* A thread born meanwhile has inherited its maker's events or not, and nothing tells which. It is
 * given its own, and drain.c drops the repeats. */
static int attach_process(struct sampler *sampler, pid_t pid, struct error *err)
{
    struct pids threads = {0};
    struct map done = {0};
    int status = 0;
    map_put(&sampler->followed, (u64)pid);
    for (int listing = 0; listing < LISTINGS && status == 0; listing++) {
        size_t before = done.count;
        threads.count = 0;
        proc_threads(pid, &threads);
        status = attach_listed(sampler, &threads, &done, err);
        if (done.count == before)
            break;
        sampler->may_repeat |= listing > 0;
    }
    /* Only now is every change to its threads and mappings heard of. */
    if (status == 0) {
        map_remove(&sampler->known, (u64)pid);
        sampler_introduce(sampler, pid, 0);
    }
    pids_free(&threads);
    map_free(&done);
    return status;
}

static void skip_process(struct sampler *sampler, const struct error *why)
{
    if (!sampler->refused++)
        sampler->refusal = *why;
}

/* Every pid that was named must work. Of a group's processes, some may belong to other users. */
static int attach_threads(struct sampler *sampler, struct error *err)
{
    const struct target *target = sampler->session->target;
    struct pids pids = {0};
    target_list(target, &pids);
    sampler->per_thread = true;
    int status = 0;
    for (size_t i = 0; i < pids.count && status == 0; i++) {
        status = attach_process(sampler, pids.items[i], err);
        if ((status == -EACCES || status == -EPERM) && target->kind != TARGET_PIDS &&
            sampler->refused + 1 < pids.count) {
            skip_process(sampler, err);
            status = 0;
        }
    }
    pids_free(&pids);
    return status;
}

static void introduce_all(struct sampler *sampler)
{
    const struct target *target = sampler->session->target;
    struct pids pids = {0};
    if (target->kind == TARGET_ALL)
        proc_all(&pids);
    else
        target_list(target, &pids);
    for (size_t i = 0; i < pids.count; i++)
        sampler_introduce(sampler, pids.items[i], 0);
    pids_free(&pids);
}

static bool cpus_allowed(const struct sampler *sampler, struct subject subject)
{
    int fd = open_event(&sampler->sideband_part.attr, subject, sampler->cpus[0]);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static int attach_cpus(struct sampler *sampler, struct subject subject, struct error *err)
{
    int status = open_source(sampler, &sampler->sideband, subject, err);
    if (status < 0)
        return status;
    introduce_all(sampler);
    return open_samplers(sampler, subject, err);
}

int attach_target(struct sampler *sampler, struct error *err)
{
    const struct target *target = sampler->session->target;
    struct subject cpus = {-1, -1};
    if (target->kind == TARGET_CGROUP && target->cgroup_perf_event)
        cpus.cgroup_fd = open(target->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool whole = (target->kind == TARGET_ALL || cpus.cgroup_fd >= 0) && cpus_allowed(sampler, cpus);
    int status = whole ? attach_cpus(sampler, cpus, err) : attach_threads(sampler, err);
    if (cpus.cgroup_fd >= 0)
        close(cpus.cgroup_fd);
    return status;
}

static void attach_newcomer(struct sampler *sampler, pid_t pid)
{
    struct proc_stat stat;
    struct error why;
    if (pid == getpid() || pids_has(&sampler->holders.children, pid) || proc_stat(pid, &stat) < 0 ||
        stat.kernel_thread || !proc_stat_alive(&stat))
        return;
    /* It may be a child whose FORK is still on its way. */
    sampler->may_repeat = true;
    if (attach_process(sampler, pid, &why) < 0)
        skip_process(sampler, &why);
}

void attach_newcomers(struct sampler *sampler)
{
    const struct target *target = sampler->session->target;
    if (!sampler->per_thread || target->kind == TARGET_PIDS || monotonic_ns() < sampler->next_scan)
        return;
    struct pids pids = {0};
    if (target->kind == TARGET_CGROUP)
        cgroup_pids(target->cgroup, &pids);
    else
        proc_all(&pids);
    drain_rings(sampler);
    struct map present = {0};
    for (size_t i = 0; i < pids.count; i++) {
        if (!map_find(&sampler->followed, (u64)pids.items[i]))
            attach_newcomer(sampler, pids.items[i]);
        map_put(&present, (u64)pids.items[i]);
    }
    /* A pid that has left the list may come back as another process. One that was born since the
     * listing gets until the next scan. */
    MAP_EACH(slot, &sampler->followed)
    {
        if (slot->number)
            map_put(&present, slot->key);
    }
    map_free(&sampler->followed);
    sampler->followed = present;
    sampler->next_scan = monotonic_ns() + SCAN_INTERVAL;
    pids_free(&pids);
}
