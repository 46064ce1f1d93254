/* ptracerec's row in the table of recorders. */
#include <errno.h>
#include <stdlib.h>

#include "record/plan/plan.h"

static enum fit fit(const struct plan *plan)
{
    return plan_wants_a_clock(plan) ? FIT_LAST_RESORT : FIT_NONE;
}

static bool examine(struct plan *plan, struct refusal *refusal)
{
    fail(&refusal->why, 0, "threads can be stopped and read");
    return plan_probe_program(plan, "ptracerec", "ptrace", refusal);
}

static bool probe(struct plan *plan, struct refusal *refusal)
{
    if (!plan_wants_a_clock(plan)) {
        fail(&refusal->why, EINVAL, "the ptrace recorder samples only time");
        error_fix(&refusal->why, "leave out --event or --recorder");
        return plan_refuse(refusal, "unsupported", &refusal->why, "sample '%s'", plan->asked.event);
    }
    free(plan->event);
    plan->event = xstrdup("cpu-clock");
    return examine(plan, refusal);
}

const struct recorder recorder_ptrace = {
    .name = "ptrace",
    .program = "ptracerec",
    .usual_rate = 99,
    .gives_way = true,
    .stops_threads = true,
    .instead = "ptrace, so samples are fewer, approximate and without the kernel",
    .fit = fit,
    .probe = probe,
    .prepare = plan_own_command,
    .area = "ptrace",
    .examine = examine,
};
