#include "events.h"

#include <errno.h>
#include <inttypes.h>

#include "base/notes.h"
#include "pmu/files.h"
#include "pmu/open.h"
#include "pmu/probe.h"
#include "unwind/regs.h"

enum {
    SWITCH_SNAPSHOT_MAX = 8192, /* switches come far more often than samples */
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
    long fastest = pmu_sysctl("perf_event_max_sample_rate", 0);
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

void perfrec_ask_for_stacks(struct perfrec_events *events, enum stacks_mode stacks,
                            size_t ring_size)
{
    u32 snapshot = recorder_snapshot_size(ring_size, events->rate);
    for (size_t i = 0; i < events->count; i++)
        for (size_t part = 0; part < events->items[i].part_count; part++)
            ask_for_stack(&events->items[i].parts[part].attr, stacks,
                          i ? MIN(snapshot, SWITCH_SNAPSHOT_MAX) : snapshot);
    if (stacks == STACKS_FP)
        return;
    note_fact("snapshot", "%" PRIu32, snapshot);
    if (snapshot < RECORDER_SNAPSHOT_MAX)
        msg_note("taking %" PRIu32 " bytes of stack a sample, to fit a ring of %zu KiB a CPU",
                 snapshot, ring_size / 1024);
}

void perfrec_events_free(struct perfrec_events *events)
{
    while (events->count)
        pmu_event_free(&events->items[--events->count]);
}
