#include "record/pmu/probe.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "os/kernel.h"
#include "os/procfs.h"
#include "record/pmu/files.h"
#include "record/pmu/host.h"
#include "record/pmu/open.h"
#include "record/pmu/sysfs.h"

/* Long enough for the kernel to rotate a dozen other events through the counters. */
#define PATIENCE_NS (50 * NS_PER_MS)
#define FEWEST_ROUNDS 20
#define CPUS_A_ROUND 16
#define READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

struct reading {
    u64 count, enabled, running;
};

/* One part of an event, open. */
struct trial {
    struct perf_event_attr attr;
    pid_t pid;
    int cpu, fd;
    struct perf_event_mmap_page *ring;
    struct reading last;
};

static size_t ring_size(size_t pages)
{
    return (pages + 1) * sysconf(_SC_PAGESIZE);
}

static void *map_ring(int fd, size_t pages)
{
    void *ring = mmap(NULL, ring_size(pages), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return ring == MAP_FAILED ? NULL : ring;
}

static struct reading read_event(int fd)
{
    struct reading reading;
    /* A pinned event that found no counter reads as the end of a file. */
    if (read(fd, &reading, sizeof reading) != sizeof reading)
        return (struct reading){.enabled = PATIENCE_NS};
    return reading;
}

static void nap(long ns)
{
    nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

/* Causes what the common events count: cycles, branches, cache misses, faults and switches. */
static void provoke(void)
{
    size_t size = 16384;
    volatile u8 *fresh =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED)
        return;
    for (size_t i = 0; i < 100000; i++)
        fresh[i * 67 % size] += i;
    munmap((void *)fresh, size);
}

static bool is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

/* Whether any running code must advance it. */
static bool is_steady(const struct perf_event_attr *attr)
{
    return !attr->exclude_user && !attr->exclude_host &&
           (is_clock(attr) ||
            (attr->type == PERF_TYPE_HARDWARE && (u32)attr->config <= PERF_COUNT_HW_INSTRUCTIONS));
}

static int first_cpu(const cpu_set_t *cpus)
{
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, cpus))
            return cpu;
    }
    return 0;
}

static struct trial plan_trial(const struct pmu_event *event, const struct pmu_part *part,
                               bool sample)
{
    struct trial t = {.attr = part->attr, .cpu = -1, .fd = -1};
    t.attr.read_format = READ_TIMES;
    t.attr.freq = sample && event->hardware;
    t.attr.sample_period = sample ? 1 : 0;
    if (t.attr.freq)
        t.attr.sample_freq = MIN(1000, kernel_sysctl("perf_event_max_sample_rate", 1000));
    else if (sample && is_clock(&t.attr))
        t.attr.sample_period = 100000;
    t.attr.sample_type = sample ? PERF_SAMPLE_IP : 0;
    if (event->per_package) {
        t.pid = -1;
        t.cpu = first_cpu(&part->cpus);
    }
    return t;
}

static bool has_sample(const struct trial *t)
{
    return t->ring && __atomic_load_n(&t->ring->data_head, __ATOMIC_ACQUIRE) != 0;
}

/* The patience is in the event's own time, so a loaded machine does not use it up. A loaded
 * hypervisor does, and so some work must also have been done. */
static void run_trial(struct trial *t, bool want_sample)
{
    u64 give_up = monotonic_ns() + 5 * NS_PER_SECOND;
    unsigned rounds = 0;
    bool done;
    do {
        provoke();
        if (!is_steady(&t->attr))
            nap(1000);
        t->last = read_event(t->fd);
        done = t->last.running &&
               (want_sample ? has_sample(t) : t->last.count || !is_steady(&t->attr));
    } while (!done && (++rounds < FEWEST_ROUNDS || t->last.enabled < PATIENCE_NS) &&
             monotonic_ns() < give_up);
}

static enum pmu_status judge_trial(const struct trial *t, enum pmu_proof proof, struct error *why)
{
    if (!t->last.running)
        return pmu_explain_busy(0, why);
    if (!t->last.count && is_steady(&t->attr)) {
        fail(why, EIO, "the counter runs and stays at zero: the hypervisor only pretends to a PMU");
        error_fix(why, "use cpu-clock");
        return PMU_NO_PMU;
    }
    if (proof < PMU_PROVE_CAN_SAMPLE || has_sample(t) ||
        (proof == PMU_PROVE_CAN_SAMPLE && !is_steady(&t->attr)))
        return PMU_OK;
    fail(why, EIO, "%s",
         t->last.count ? "the event counts, but gave no sample"
                       : "the event did not occur in a short test");
    error_fix(why, "use cpu-clock");
    return PMU_NO_SAMPLES;
}

static enum pmu_status try_part(struct pmu_event *event, const struct pmu_part *part,
                                enum pmu_proof proof, struct error *why)
{
    bool must_sample = proof >= PMU_PROVE_CAN_SAMPLE;
    bool sample = proof >= PMU_PROVE_WORKS && !event->count_only;
    struct trial t = plan_trial(event, part, sample);
    t.fd = pmu_open(&t.attr, t.pid, t.cpu, -1, 0);
    if (sample && !must_sample && (t.fd == -EOPNOTSUPP || t.fd == -EINVAL)) {
        t = plan_trial(event, part, sample = false);
        t.fd = pmu_open(&t.attr, t.pid, t.cpu, -1, 0);
        event->count_only = t.fd >= 0;
    }
    if (t.fd < 0)
        return pmu_explain_open(&t.attr, t.pid, t.cpu, t.fd, why);

    enum pmu_status status;
    if (sample && !(t.ring = map_ring(t.fd, 1))) {
        status = pmu_explain_mmap(ring_size(1), errno, why);
    } else {
        run_trial(&t, must_sample);
        status = judge_trial(&t, proof, why);
    }
    if (t.ring)
        munmap(t.ring, ring_size(1));
    close(t.fd);
    return status;
}

/* On a hybrid CPU a part runs only while this process is on its kind of core. */
static enum pmu_status try_parts(struct pmu_event *event, enum pmu_proof proof, struct error *why)
{
    enum pmu_status status = PMU_OK;
    cpu_set_t allowed, both;
    bool may_move = event->hardware && sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    size_t tried = 0;
    for (size_t i = 0; status == PMU_OK && i < event->part_count; i++) {
        const struct pmu_part *part = &event->parts[i];
        if (may_move && part->some_cpus) {
            CPU_AND(&both, &allowed, &part->cpus);
            if (sched_setaffinity(0, sizeof both, &both) != 0)
                continue;
        }
        status = try_part(event, part, proof, why);
        tried++;
    }
    if (may_move)
        sched_setaffinity(0, sizeof allowed, &allowed);
    if (tried)
        return status;
    fail(why, ENODEV, "this process may not run on any CPU of PMU '%s'", event->parts[0].pmu);
    return PMU_UNSUPPORTED;
}

/* 1 if the part gets no counter on that CPU, 0 if it does, or a negative errno. */
static int starves_on(const struct pmu_part *part, int cpu)
{
    struct perf_event_attr attr = part->attr;
    attr.read_format = READ_TIMES;
    attr.sample_period = attr.freq = attr.precise_ip = 0;
    int fd = pmu_open(&attr, -1, cpu, -1, 0);
    if (fd < 0)
        return fd;
    u64 give_up = monotonic_ns() + PATIENCE_NS;
    bool late, runs;
    for (;; nap(NS_PER_MS)) {
        late = monotonic_ns() > give_up;
        runs = read_event(fd).running;
        if (runs || late)
            break;
    }
    close(fd);
    return !runs;
}

static int starves_on_some_cpu(const struct pmu_event *event, unsigned round)
{
    cpu_set_t online;
    pmu_online_cpus(&online);
    unsigned stride = (CPU_COUNT(&online) + CPUS_A_ROUND - 1) / CPUS_A_ROUND, seen = 0;
    int result = 0;
    for (int cpu = 0; result == 0 && cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &online) || seen++ % stride != round % stride)
            continue;
        for (size_t i = 0; result == 0 && i < event->part_count; i++) {
            if (pmu_part_has_cpu(&event->parts[i], cpu))
                result = starves_on(&event->parts[i], cpu);
        }
    }
    return result;
}

bool pmu_is_starved(const struct pmu_event *event, unsigned round)
{
    int result = starves_on_some_cpu(event, round);
    if (result >= 0)
        return result;
    struct pmu_event copy = *event;
    struct error ignored;
    return try_parts(&copy, PMU_PROVE_COUNTS, &ignored) == PMU_BUSY;
}

/* Another tree's type number may mean a different PMU to the running kernel. */
static enum pmu_status check_tree_is_ours(const struct pmu_event *event, struct error *why)
{
    struct pmu_devices live;
    enum pmu_status status = PMU_OK;
    pmu_devices_read(NULL, &live);
    for (size_t i = 0; status == PMU_OK && live.count && i < event->part_count; i++) {
        const struct pmu_part *part = &event->parts[i];
        const struct pmu_device *device = pmu_device_named(&live, part->pmu);
        bool fixed_type = part->attr.type < PERF_TYPE_MAX;
        if (part->attr.type == PERF_TYPE_SOFTWARE ||
            (device ? fixed_type || device->type == part->attr.type
                    : fixed_type && strcmp(part->pmu, "cpu") == 0))
            continue;
        fail(why, ENODEV, "PMU '%s' of that tree is not in the running kernel", part->pmu);
        status = PMU_NO_PMU;
    }
    pmu_devices_free(&live);
    return status;
}

static enum pmu_status run_event(struct pmu_probe *probe, enum pmu_proof proof)
{
    struct pmu_event *event = &probe->event;
    if (proof >= PMU_PROVE_CAN_SAMPLE && event->count_only) {
        fail(&probe->why, EINVAL, "the event is count-only: it cannot sample");
        error_fix(&probe->why, "count it with 'collect start --count' or pmustat");
        return PMU_UNSUPPORTED;
    }
    enum pmu_status status = try_parts(event, proof, &probe->why);
    if (status == PMU_PARANOID && pmu_event_allows_user_only(event)) {
        pmu_event_modify(event, "u");
        status = try_parts(event, proof, &probe->why);
        probe->user_only = status == PMU_OK;
    }
    if (status == PMU_OK && proof >= PMU_PROVE_WORKS && event->hardware &&
        starves_on_some_cpu(event, 0) > 0)
        return pmu_explain_busy(0, &probe->why);
    return status;
}

enum pmu_status pmu_probe_name(const char *root, const char *name, struct pmu_probe *probe)
{
    memset(probe, 0, sizeof *probe);
    int result = pmu_resolve(root, name, &probe->event, &probe->why);
    if (result == 0)
        probe->why.text[0] = probe->why.fix[0] = '\0';
    return probe->status = result == 0         ? PMU_OK
                           : result == -ENODEV ? PMU_NO_PMU
                           : result == -EACCES ? PMU_NO_TRACEFS
                                               : PMU_UNKNOWN_EVENT;
}

enum pmu_status pmu_probe_run(const char *root, enum pmu_proof proof, struct pmu_probe *probe)
{
    probe->status = root ? check_tree_is_ours(&probe->event, &probe->why) : PMU_OK;
    if (probe->status == PMU_OK)
        probe->status = run_event(probe, proof);
    return probe->status;
}

enum pmu_status pmu_probe(const char *root, const char *name, enum pmu_proof proof,
                          struct pmu_probe *probe)
{
    if (pmu_probe_name(root, name, probe) != PMU_OK)
        return probe->status;
    return pmu_probe_run(root, proof, probe);
}

static bool rings_fit(size_t count, size_t pages)
{
    if (count == 0)
        return true;
    struct perf_event_attr attr = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    attr.disabled = 1;
    int fd = pmu_open(&attr, 0, -1, -1, 0);
    if (fd < 0)
        return false;
    void *ring = map_ring(fd, pages);
    close(fd);
    bool fit = ring && rings_fit(count - 1, pages);
    if (ring)
        munmap(ring, ring_size(pages));
    return fit;
}

size_t pmu_ring_pages(size_t most)
{
    cpu_set_t online;
    if (host_has_capability(CAP_IPC_LOCK) && !proc_in_user_namespace())
        return most;
    pmu_online_cpus(&online);
    while (most && !rings_fit(CPU_COUNT(&online), most))
        most /= 2;
    return most;
}
