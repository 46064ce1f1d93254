#include "record/pmu/access.h"

#include <errno.h>
#include <unistd.h>

#include "os/identity.h"
#include "record/pmu/files.h"
#include "record/pmu/open.h"

void pmu_target_cpus(const struct target *target, cpu_set_t *cpus)
{
    struct pids pids = {0};
    pmu_online_cpus(cpus);
    target_members(target, &pids);
    for (size_t i = 0; i < pids.count; i++)
        pmu_add_cpus_of(pids.items[i], cpus);
    pids_free(&pids);
}

int pmu_open_on_thread(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    struct identity own;
    int fd = pmu_open(attr, tid, cpu, -1, 0);
    if (fd != -EACCES || identity_assume(tid, IDENTITY_WHOLE, &own) <= 0)
        return fd;
    fd = pmu_open(attr, tid, cpu, -1, 0);
    identity_restore(&own);
    return fd;
}

static bool opens_as_owner(const struct perf_event_attr *attr, pid_t pid)
{
    int fd = pmu_open_on_thread(attr, pid, -1);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* Permission does not depend on the event, so here the cheapest one asks. */
enum pmu_status pmu_try_whole_cpu(struct error *why)
{
    struct perf_event_attr attr = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    int cpu = MAX(sched_getcpu(), 0), error = pmu_try_open(&attr, -1, cpu);
    return error ? pmu_explain_open(&attr, -1, cpu, error, why) : PMU_OK;
}

enum pmu_status pmu_try_process(pid_t pid, bool *as_owner, struct error *why)
{
    struct perf_event_attr attr = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    int error = pmu_try_open(&attr, pid, -1);
    bool refused = error == -EACCES || error == -EPERM;
    *as_owner = refused && opens_as_owner(&attr, pid);
    return refused ? pmu_explain_open(&attr, pid, -1, error, why) : PMU_OK;
}
