#include "record/plan/events.h"

#include <errno.h>
#include <stdlib.h>

#include "base/notes.h"
#include "record/plan/plan.h"
#include "record/pmu/access.h"
#include "record/pmu/probe.h"

static bool refuse(struct plan *plan, struct refusal *refusal, enum pmu_status status,
                   const struct error *why)
{
    const char *event = plan->asked.event ? plan->asked.event : "cpu-clock";
    return plan_refuse(refusal, pmu_status_name(status), why, "sample '%s'", event);
}

static enum pmu_status try_event(struct plan *plan, const char *name)
{
    struct sampled_event *sampled = &plan->sampled;
    struct pmu_probe probe;
    if (pmu_probe(NULL, name, PMU_PROVE_CAN_SAMPLE, &probe) == PMU_OK) {
        sampled->encoding = xstrdup(probe.event.encoding);
        sampled->hardware = probe.event.hardware;
        sampled->user_only = probe.event.parts[0].attr.exclude_kernel;
        if (probe.user_only)
            sampled->kernel_side = probe.why;
    } else {
        refuse(plan, &sampled->refusal, probe.status, &probe.why);
        if (probe.status == PMU_BUSY)
            sampled->busy = probe.why;
    }
    pmu_event_free(&probe.event);
    return probe.status;
}

static bool find_event(struct plan *plan)
{
    const char *name = plan->asked.event;
    if (!name)
        return (!plan_wants_waits(plan) && try_event(plan, "cycles") == PMU_OK) ||
               try_event(plan, "cpu-clock") == PMU_OK;
    if (name[pmu_name_length(name)]) {
        struct error why;
        fail(&why, EINVAL, "--event takes one event");
        error_fix(&why, "count the others with --count");
        return refuse(plan, &plan->sampled.refusal, PMU_UNKNOWN_EVENT, &why);
    }
    enum pmu_status status = try_event(plan, name);
    plan->sampled.unknown = status == PMU_UNKNOWN_EVENT;
    return (status == PMU_BUSY ? try_event(plan, "cpu-clock") : status) == PMU_OK;
}

static bool try_target(struct plan *plan)
{
    const struct target *target = &plan->asked.target;
    struct sampled_event *sampled = &plan->sampled;
    struct error why;
    enum pmu_status status = target->kind == TARGET_PIDS ? PMU_OK : pmu_try_whole_cpu(&why);
    if (status != PMU_OK)
        sampled->needs_each_thread = !refuse(plan, &sampled->whole_target, status, &why);
    for (size_t i = 0; i < target->pids.count; i++) {
        bool as_owner;
        if ((status = pmu_try_process(target->pids.items[i], &as_owner, &why)) == PMU_OK)
            continue;
        if (!as_owner)
            return refuse(plan, &sampled->refusal, status, &why);
        sampled->needs_each_thread = !refuse(plan, &sampled->whole_target, status, &why);
    }
    return pmu_ring_pages(1) ||
           refuse(plan, &sampled->refusal, pmu_explain_mmap(4096, EPERM, &why), &why);
}

static bool conclude(struct plan *plan, struct refusal *refusal)
{
    if (!plan->sampled.works) {
        *refusal = plan->sampled.refusal;
        return false;
    }
    free(plan->event);
    plan->event = xstrdup(plan->sampled.encoding);
    return true;
}

bool events_probe(struct plan *plan, struct refusal *refusal)
{
    struct sampled_event *sampled = &plan->sampled;
    if (!sampled->tried)
        sampled->works = find_event(plan) && try_target(plan);
    sampled->tried = true;
    return conclude(plan, refusal);
}

bool events_probe_foreign(struct plan *plan, struct refusal *refusal)
{
    struct sampled_event *sampled = &plan->sampled;
    /* What is allowed does not depend on the event. */
    sampled->works = try_event(plan, "cpu-clock") == PMU_OK && try_target(plan);
    free(sampled->encoding);
    sampled->encoding =
        xformat("%s%s", plan->asked.event,
                sampled->user_only && !strpbrk(plan->asked.event, ":/") ? ":u" : "");
    return conclude(plan, refusal);
}

static void report(const struct plan *plan, const char *code, const char *said, const char *noted,
                   const struct error *why)
{
    if (!why->text[0])
        return;
    plan_say(plan, "%s: %s", said, why->text);
    char *cause = xformat("%s: %s", noted, why->text);
    note_problem(code, cause, why->fix);
    free(cause);
}

void events_report(const struct plan *plan)
{
    report(plan, "busy", "sampling cpu-clock instead", "cpu-clock was sampled instead",
           &plan->sampled.busy);
    report(plan, "paranoid", "sampling user space only, so time in the kernel is left out",
           "time in the kernel is left out", &plan->sampled.kernel_side);
    if (plan->sampled.hardware)
        field_print("counter", "1");
}
