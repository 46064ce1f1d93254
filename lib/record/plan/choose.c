/* Tries the recorders in the order of their fit, and explains what it passed over. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/notes.h"
#include "record/plan/plan.h"
#include "record/plan/scripts.h"

enum {
    REFUSALS_MAX = 8
};

struct refusals {
    struct refusal items[REFUSALS_MAX];
    size_t count;
};

void plan_say(const struct plan *plan, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (!plan->quiet)
        field_print("say", "%s", text);
}

bool plan_refuse(struct refusal *refusal, const char *code, const struct error *why,
                 const char *what, ...)
{
    va_list args;
    va_start(args, what);
    vsnprintf(refusal->what, sizeof refusal->what, what, args);
    va_end(args);
    snprintf(refusal->code, sizeof refusal->code, "%s", code);
    memmove(&refusal->why, why, sizeof *why);
    return false;
}

static bool has_failed(const struct plan *plan, const struct recorder *recorder)
{
    for (size_t i = 0; i < plan->failed.count; i++)
        if (strcmp(plan->failed.items[i], recorder->name) == 0)
            return true;
    return false;
}

/* Recorders that stand on the same thing are refused for the same cause, which is told once. */
static void remember(struct refusals *all, const struct refusal *refusal)
{
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->items[i].why.text, refusal->why.text) == 0)
            return;
    if (all->count < REFUSALS_MAX)
        all->items[all->count++] = *refusal;
}

static bool try_recorder(struct plan *plan, const struct recorder *recorder, struct refusals *all)
{
    struct refusal refusal = {0};
    if (recorder->probe(plan, &refusal)) {
        plan->recorder = recorder;
        return true;
    }
    if (recorder->without && !plan->wanted)
        plan_say(plan, "using %s: %s", recorder->without, refusal.why.text);
    else
        remember(all, &refusal);
    return false;
}

static void explain_choice(const struct plan *plan, enum fit fit, const struct refusals *all)
{
    const char *cause = plan->failure ? plan->failure : all->count ? all->items[0].why.text : NULL;
    if (!cause || plan->quiet)
        return;
    plan_say(plan, "using %s: %s", plan->recorder->instead, cause);
    if (fit == FIT_LAST_RESORT && plan->failure)
        note_problem("failed", plan->failure, "'collect doctor' shows what works here");
    else if (fit == FIT_LAST_RESORT)
        note_problem(all->items[0].code, all->items[0].why.text, all->items[0].why.fix);
}

/* The samples of perf events are better, but worth little without the scripts' functions. */
static bool choose_for_scripts(struct plan *plan)
{
    const struct recorder *const *row = recorders;
    while (*row && !((*row)->stops_threads && (*row)->fit(plan) && !has_failed(plan, *row)))
        row++;
    struct error why;
    struct refusal refusal = {0};
    const struct runtime *runtime = *row ? plan_unseen_scripts(plan, &why) : NULL;
    if (!runtime || !events_probe(plan, &refusal) || !(*row)->probe(plan, &refusal))
        return false;
    plan->recorder = *row;
    char *cause = xformat("only it can read %s frames here: %s", runtime->language, why.text);
    plan_say(plan, "using %s: %s", (*row)->instead, cause);
    free(cause);
    cause = xformat("the samples are approximate, with no kernel frames: %s took them, to read %s "
                    "frames without BPF",
                    (*row)->name, runtime->language);
    if (!plan->quiet)
        note_problem("approximate", cause, why.fix);
    free(cause);
    return true;
}

static bool choose_best(struct plan *plan, struct refusals *all)
{
    if (choose_for_scripts(plan))
        return true;
    for (enum fit fit = FIT_BEST; fit > FIT_NONE; fit--) {
        for (const struct recorder *const *row = recorders; *row; row++) {
            if ((*row)->records_memory == plan->asked.memory && (*row)->fit(plan) == fit &&
                !has_failed(plan, *row) && try_recorder(plan, *row, all)) {
                explain_choice(plan, fit, all);
                return true;
            }
        }
    }
    return false;
}

bool plan_choose(struct plan *plan)
{
    struct refusals all = {0};
    if (plan->wanted ? try_recorder(plan, plan->wanted, &all) : choose_best(plan, &all))
        return true;
    for (size_t i = 0; i < all.count; i++) {
        const struct refusal *refusal = &all.items[i];
        plan_say(plan, "cannot %s: %s: %s", refusal->what, refusal->code, refusal->why.text);
        if (refusal->why.fix[0])
            plan_say(plan, "fix: %s", refusal->why.fix);
    }
    return false;
}
