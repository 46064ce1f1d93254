#include "record/builtin/events.h"

#include <errno.h>
#include <inttypes.h>

#include "base/notes.h"
#include "os/kernel.h"
#include "record/pmu/open.h"
#include "record/pmu/probe.h"
#include "symbols/unwind/regs.h"

enum {
    SWITCH_SNAPSHOT_MAX = 8192, /* switches come far more often than samples */
    USUAL_SNAPSHOT = 8192,      /* perf's; less would cut many stacks */
    RINGS_TOTAL = 4 << 20,
    RING_MOST = 2 << 20,
    RING_LEAST = 512 << 10,
    RING_WHEN_PRESSED = 128 << 10,
    RING_SAMPLES_LEAST = 8,
    RING_SAMPLES_USUAL = 32,
    RING_MILLISECONDS = 48, /* how long a ring should last while we wait for a CPU */
    MANY_CPUS = 16,
    RATE_WHEN_PRESSED = 10,
};

static int refuse(const char *name, const struct error *why, struct error *err)
{
    fail(err, EINVAL, "cannot sample '%s': %s", name, why->text);
    error_fix(err, "%s", why->fix);
    return -EINVAL;
}

/* Only running a hardware event shows whether it gets a counter. */
static int find_event(const char *name, enum pmu_proof proof, struct pmu_event *event,
                      struct error *err)
{
    struct pmu_probe probe = {0};
    if (pmu_probe_name(NULL, name, &probe) == PMU_OK && probe.event.hardware)
        pmu_probe_run(NULL, proof, &probe);
    if (probe.status == PMU_OK && probe.event.count_only) {
        probe.status = PMU_UNSUPPORTED;
        fail(&probe.why, EINVAL, "the event only counts");
        error_fix(&probe.why, "count it with pmustat, or with collect start --count");
    }
    if (probe.status != PMU_OK) {
        pmu_event_free(&probe.event);
        return refuse(name, &probe.why, err);
    }
    *event = probe.event;
    return 0;
}

static int find_sampled_event(const struct recorder_options *options, struct pmu_event *event,
                              struct error *err)
{
    if (options->off_cpu)
        return find_event("dummy", PMU_PROVE_COUNTS, event, err);
    if (options->event)
        return find_event(options->event, PMU_PROVE_COUNTS, event, err);
    /* Thread time adds running time to waits, so it needs a clock. */
    if (!options->thread_time && find_event("cycles", PMU_PROVE_SAMPLES, event, err) == 0)
        return 0;
    return find_event("cpu-clock", PMU_PROVE_COUNTS, event, err);
}

static bool kernel_is_forbidden(void)
{
    struct perf_event_attr attr = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.exclude_kernel = 0;
    return pmu_try_open(&attr, 0, -1) == -EACCES;
}

static u64 allowed_rate(u64 rate)
{
    long fastest = kernel_sysctl("perf_event_max_sample_rate", 0);
    if (fastest <= 0 || rate <= (u64)fastest)
        return rate;
    msg_note("sampling at %ld Hz, which is kernel.perf_event_max_sample_rate", fastest);
    note_fact("rate", "%ld", fastest);
    return (u64)fastest;
}

/* An event's own period= or freq= holds, unless a rate is given. */
static void set_pace(struct perf_event_attr *attr, u64 rate, bool rate_given)
{
    if (attr->sample_period && !rate_given)
        return;
    attr->freq = 1;
    attr->sample_freq = rate;
}

int perfrec_choose_events(const struct recorder_options *options, struct perfrec_events *events,
                          struct error *err)
{
    struct pmu_event *sampled = &events->items[0];
    int status = find_sampled_event(options, sampled, err);
    if (status < 0)
        return status;
    events->count = 1;
    bool user_only = kernel_is_forbidden(), waits = options->thread_time || options->off_cpu;
    if (user_only && pmu_event_allows_user_only(sampled))
        pmu_event_modify(sampled, "u");
    events->with_kernel = !user_only && (waits || !sampled->parts[0].attr.exclude_kernel);
    events->rate = allowed_rate(options->rate ? options->rate : RECORDER_DEFAULT_RATE);
    for (size_t i = 0; i < sampled->part_count; i++) {
        struct perf_event_attr *attr = &sampled->parts[i].attr;
        set_pace(attr, events->rate, options->rate);
        attr->context_switch = waits;
        /* Spares idle CPUs the cost of samples that would be dropped. */
        attr->exclude_idle |= attr->type == PERF_TYPE_SOFTWARE;
    }
    if (!waits || user_only)
        return 0;
    status = find_event("context-switches", PMU_PROVE_COUNTS, &events->items[1], err);
    if (status == 0)
        events->items[events->count++].parts[0].attr.sample_period = 1;
    return status;
}

static void ask_for_stack(struct perf_event_attr *attr, enum stacks_mode stacks, u32 snapshot)
{
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    /* Recent kernels refuse the unprivileged a kernel chain, even one that would be empty. */
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    if (stacks == STACKS_FP)
        return;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = UNWIND_REGS_MASK;
    attr->sample_stack_user = snapshot;
    attr->exclude_callchain_user = stacks == STACKS_DWARF;
}

size_t perfrec_ring_size(size_t cpu_count, size_t event_count)
{
    size_t size = RING_MOST, least = cpu_count > MANY_CPUS ? RING_LEAST : 2 * RING_LEAST;
    while (size > least && size * cpu_count * event_count > RINGS_TOTAL)
        size /= 2;
    return size;
}

/* The kernel takes the room for a whole snapshot, however little of it is used. */
static u32 snapshot_for(size_t ring_size, u64 rate)
{
    u64 samples = MAX(rate * RING_MILLISECONDS / 1000, RING_SAMPLES_USUAL);
    u32 size = RECORDER_SNAPSHOT_MAX;
    while (size > USUAL_SNAPSHOT && size * samples > ring_size)
        size /= 2;
    return (u32)MIN(size, ring_size / RING_SAMPLES_USUAL);
}

void perfrec_ask_for_stacks(struct perfrec_events *events, const struct recorder_options *options,
                            size_t ring_size)
{
    enum stacks_mode stacks = options->stacks;
    u32 snapshot = options->snapshot_size
                       ? (u32)MIN(options->snapshot_size, ring_size / RING_SAMPLES_LEAST)
                       : snapshot_for(ring_size, events->rate);
    for (size_t i = 0; i < events->count; i++)
        for (size_t part = 0; part < events->items[i].part_count; part++)
            ask_for_stack(&events->items[i].parts[part].attr, stacks,
                          i ? MIN(snapshot, SWITCH_SNAPSHOT_MAX) : snapshot);
    if (stacks == STACKS_FP)
        return;
    events->snapshot = snapshot;
    note_fact("snapshot", "%" PRIu32, snapshot);
    if (!options->snapshot_size && snapshot < RECORDER_SNAPSHOT_MAX)
        msg_note("taking %" PRIu32 " bytes of stack a sample, to fit a ring of %zu KiB a CPU",
                 snapshot, ring_size / 1024);
}

static void halve_snapshot(struct perfrec_events *events)
{
    events->snapshot = MAX(events->snapshot / 2 & ~7U, USUAL_SNAPSHOT);
    for (size_t i = 0; i < events->items[0].part_count; i++)
        events->items[0].parts[i].attr.sample_stack_user = events->snapshot;
    note_fact("snapshot", "%" PRIu32, events->snapshot);
}

static bool halve_rate(struct pmu_event *event)
{
    const struct perf_event_attr *first = &event->parts[0].attr;
    if (first->freq ? first->sample_freq / 2 < RATE_WHEN_PRESSED
                    : first->sample_period > INT64_MAX / 2)
        return false;
    for (size_t i = 0; i < event->part_count; i++) {
        struct perf_event_attr *attr = &event->parts[i].attr;
        if (attr->freq)
            attr->sample_freq /= 2;
        else
            attr->sample_period *= 2;
    }
    if (first->freq)
        note_fact("rate-from", "%" PRIu64 " %llu", monotonic_ns(), first->sample_freq);
    return true;
}

bool perfrec_give_way(struct perfrec_events *events, size_t *ring_size)
{
    if (events->snapshot > USUAL_SNAPSHOT)
        halve_snapshot(events);
    else if (!halve_rate(&events->items[0]))
        return false;
    /* Context switches come as fast as before. */
    if (*ring_size > RING_WHEN_PRESSED && events->count == 1)
        *ring_size /= 2;
    return true;
}

void perfrec_events_free(struct perfrec_events *events)
{
    while (events->count)
        pmu_event_free(&events->items[--events->count]);
}
