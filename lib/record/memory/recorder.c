/* memrec's row in the table of recorders. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/notes.h"
#include "record/bpf/heap_protocol.h"
#include "record/memory/objects.h"
#include "record/plan/plan.h"

enum {
    FAULTS_RING = 512 << 10,
    HEAP_KERNEL_MEMORY = HEAP_RING_SIZE + (2 << 20), /* with its maps */
};

static enum fit fit(const struct plan *plan)
{
    return plan->asked.memory ? FIT_BEST : FIT_NONE;
}

static bool probe(struct plan *plan, struct refusal *refusal)
{
    plan->asked.event = "minor-faults";
    if (!events_probe(plan, refusal) &&
        !(objects_are_wanted(&plan->asked) && objects_are_in(&plan->asked.target, plan->launched)))
        return plan_refuse(refusal, strdupa(refusal->code), &refusal->why, "record memory");
    free(plan->event);
    plan->event = xstrdup("memory");
    return true;
}

static void prepare_for_objects(struct plan *plan)
{
    const struct error *why = &plan->sampled.refusal.why;
    char *cause = xformat("there is only 'allocated', of the objects that runtimes report, and no "
                          "'grown' or 'held': %s",
                          why->text);
    plan_say(plan, "%s", cause);
    note_problem("memory-no-faults", cause, why->fix);
    words_add(&plan->command, "--no-faults");
    free(cause);
}

static void prepare(struct plan *plan)
{
    plan_own_command(plan);
    words_add(&plan->command, "--rate=%" PRIu64, plan->rate);
    if (plan->asked.no_wake)
        words_add(&plan->command, "--no-wake");
    if (!plan->sampled.works) {
        prepare_for_objects(plan);
        return;
    }
    u64 ring = plan_ring_size(plan, FAULTS_RING);
    words_add(&plan->command, "--buffer-size=%" PRIu64, ring);
    if (plan->asked.max_slowdown)
        words_add(&plan->command, "--max-slowdown=%" PRIu64, plan->asked.max_slowdown);
    if (plan->sampled.user_only)
        note_problem("paranoid", "pages that system calls fill, such as read, are left out",
                     plan->sampled.kernel_side.fix);
    if (!plan->rings_most || plan->rings_most >= plan->rings + HEAP_KERNEL_MEMORY) {
        plan->rings += HEAP_KERNEL_MEMORY;
        return;
    }
    const char *cause =
        "of native code there is only 'grown': the memory budget has no room for probes";
    plan_say(plan, "%s", cause);
    note_problem("budget", cause, "give a larger --max-memory, or record from outside the limit");
    words_add(&plan->command, "--no-probes");
}

const struct recorder recorder_memory = {
    .name = "memory",
    .program = "memrec",
    .only_by_mode = true,
    .records_memory = true,
    .usual_rate = RECORDER_DEFAULT_RATE,
    .gives_way = true,
    .instead = "page faults",
    .fit = fit,
    .probe = probe,
    .prepare = prepare,
};
