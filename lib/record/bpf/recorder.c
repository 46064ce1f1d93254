/* offcpurec's row in the table of recorders. */
#include <stdlib.h>

#include "record/plan/plan.h"

/* Its maps and its ring, which the kernel charges to our cgroup. */
#define KERNEL_MEMORY (16 << 20)

static enum fit fit(const struct plan *plan)
{
    bool has_room = !plan->rings_most || plan->rings_most >= KERNEL_MEMORY;
    return plan->asked.off_cpu && has_room ? FIT_BEST : FIT_NONE;
}

static bool examine(struct plan *plan, struct refusal *refusal)
{
    fail(&refusal->why, 0, "the program for --off-cpu loads");
    return plan_probe_program(plan, "offcpurec", "BPF", refusal);
}

static bool probe(struct plan *plan, struct refusal *refusal)
{
    free(plan->event);
    plan->event = xstrdup("off-cpu");
    return examine(plan, refusal);
}

static void prepare(struct plan *plan)
{
    plan_own_command(plan);
    if (plan->asked.locks)
        words_add(&plan->command, "--locks");
}

const struct recorder recorder_bpf = {
    .name = "bpf",
    .program = "offcpurec",
    .only_by_mode = true,
    .instead = "BPF",
    .without = "context switches instead of BPF",
    .fit = fit,
    .probe = probe,
    .prepare = prepare,
    .area = "bpf",
    .examine = examine,
};
