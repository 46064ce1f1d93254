/* perfrec's row in the table of recorders. */
#include <inttypes.h>
#include <unistd.h>

#include "record/builtin/events.h"
#include "record/plan/plan.h"

static enum fit fit(const struct plan *plan)
{
    (void)plan;
    return FIT_GOOD;
}

static void prepare(struct plan *plan)
{
    u64 usual =
        perfrec_ring_size((size_t)sysconf(_SC_NPROCESSORS_ONLN), plan_wants_waits(plan) ? 2 : 1);
    u64 ring = plan_ring_size(plan, usual);
    events_report(plan);
    plan_own_command(plan);
    words_add(&plan->command, "--event=%s", plan->event);
    if (plan->asked.buffer_size || ring != usual)
        words_add(&plan->command, "--buffer-size=%" PRIu64, ring);
    u32 snapshot = plan_snapshot_size(plan, ring);
    if (snapshot)
        words_add(&plan->command, "--snapshot-size=%" PRIu32, snapshot);
    plan_add_waits(plan);
    /* A stage before stackwalk might drop samples, or change their order. */
    if (!plan->stage_count && plan->stacks != STACKS_FP)
        words_add(&plan->command, "--snapshot-diffs");
}

const struct recorder recorder_builtin = {
    .name = "builtin",
    .program = "perfrec",
    .usual_rate = RECORDER_DEFAULT_RATE,
    .gives_way = true,
    .instead = "the builtin recorder",
    .fit = fit,
    .probe = events_probe,
    .prepare = prepare,
};
