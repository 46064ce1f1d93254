/* Opens and closes the events of one thread, or of all CPUs. */
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "record/builtin/state.h"
#include "record/pmu/access.h"
#include "runtime/script/carry.h"

int open_into_ring(const struct sampler *sampler, const struct source *source,
                   const struct perf_event_attr *attr, struct scope scope, size_t place,
                   struct error *err)
{
    int cpu = sampler->cpus[place];
    int fd = scope.tid > 0         ? pmu_open_on_thread(attr, scope.tid, cpu)
             : scope.cgroup_fd < 0 ? pmu_open(attr, -1, cpu, -1, 0)
                                   : pmu_open(attr, scope.cgroup_fd, cpu, -1, PERF_FLAG_PID_CGROUP);
    if (fd < 0) {
        if (err)
            pmu_explain_open(attr, scope.tid, cpu, fd, err);
        return fd;
    }
    if (source != &sampler->sideband && script_attr_is_marked(&source->written))
        frame_copies_attach(sampler->copies, source_index(sampler, source), fd);
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, source->rings[place].fd) == 0)
        return fd;
    int status = fail_errno(err, "the event does not take a shared ring");
    close(fd);
    return status;
}

static int open_part(struct sampler *sampler, const struct source *source,
                     const struct pmu_part *part, struct scope scope, struct error *err)
{
    struct perf_event_attr attr = part->attr;
    cpu_set_t allowed;
    attr.inherit = scope.tid > 0;
    bool on_all = scope.tid < 0 || !sampler->threads.frugal ||
                  sched_getaffinity(scope.tid, sizeof allowed, &allowed) < 0;
    for (size_t i = 0; i < sampler->cpu_count; i++) {
        int cpu = sampler->cpus[i];
        if (!pmu_part_has_cpu(part, cpu) || (!on_all && !CPU_ISSET(cpu, &allowed)))
            continue;
        int fd = open_into_ring(sampler, source, &attr, scope, i, err);
        if (fd < 0)
            return fd;
        holders_keep(
            source == &sampler->sideband ? &sampler->sideband_events : &sampler->sample_events, fd);
        if (scope.tid > 0 && source == sampler->sources && sampler->threads.with_starters)
            starters_add(sampler, scope.tid, i, fd);
    }
    return 0;
}

static int open_source(struct sampler *sampler, const struct source *source, struct scope scope,
                       struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < source->event->part_count && status == 0; i++)
        status = open_part(sampler, source, &source->event->parts[i], scope, err);
    return status;
}

int open_sideband(struct sampler *sampler, struct scope scope, struct error *err)
{
    return open_source(sampler, &sampler->sideband, scope, err);
}

int open_samplers(struct sampler *sampler, struct scope scope, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < sampler->source_count && status == 0; i++)
        status = open_source(sampler, &sampler->sources[i], scope, err);
    return status;
}

/* The kernel reports a loss with the next record that fits, and at the end there is none. */
void read_losses(struct sampler *sampler)
{
    u64 values[2];
    for (size_t i = 0; i < sampler->sample_events.count; i++)
        if (read(sampler->sample_events.fds[i], values, sizeof values) == sizeof values)
            sampler->lost_counted += values[1];
}

void close_samplers(struct sampler *sampler)
{
    read_losses(sampler);
    starters_stop(sampler);
    holders_release(&sampler->sample_events);
    drain_rings(sampler);
    starters_free(sampler);
    map_free(&sampler->threads.counted);
}
