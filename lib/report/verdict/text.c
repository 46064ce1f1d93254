/* The verdict for people. */
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "report/verdict/firing.h"
#include "report/verdict/memory.h"
#include "report/verdict/verdict.h"

enum {
    MODULES_SHOWN = 5,
    ALIKE_PROBLEMS_SHOWN = 5,
};

/* Rounded down, so that 100% means every sample. */
static double rounded_down(double percent)
{
    return floor(percent * 10 + 1e-9) / 10;
}

static double percent_of(const struct verdict *verdict, double weight)
{
    return rounded_down(verdict_share(verdict, weight));
}

static void add_problem(const struct problem *problem, bool colour, struct buf *out)
{
    buf_puts(out, colour ? "\033[1;33mproblem:\033[0m " : "problem: ");
    text_clean(out, problem->cause);
    if (*problem->fix) {
        buf_puts(out, "\n    fix: ");
        text_clean(out, problem->fix);
    }
    buf_u8(out, '\n');
}

static void add_problems(const struct verdict *verdict, bool colour, struct buf *out)
{
    size_t hidden = 0;
    for (size_t i = 0; i < verdict->problem_count; i++) {
        size_t alike = 0;
        for (size_t earlier = 0; earlier < i; earlier++)
            alike += verdict->problems[earlier].code == verdict->problems[i].code;
        if (alike < ALIKE_PROBLEMS_SHOWN)
            add_problem(&verdict->problems[i], colour, out);
        else
            hidden++;
    }
    if (hidden)
        buf_printf(out, "and %zu more like these, which 'collect check --json' lists\n", hidden);
}

void verdict_brief(const struct verdict *verdict, bool colour, struct buf *out)
{
    if (verdict_events_only(verdict))
        buf_puts(out, ".NET events only, and no samples");
    else
        buf_printf(out, "%" PRIu64 " sample%s, %.1f%% named, %.1f%% whole stacks, %" PRIu64 " lost",
                   verdict->samples, verdict->samples == 1 ? "" : "s",
                   percent_of(verdict, verdict->named), percent_of(verdict, verdict->whole),
                   verdict->lost);
    double covered = noted_covered_percent(&verdict->accounts);
    if (!isnan(covered))
        buf_printf(out, ", %.1f%% covered", rounded_down(covered));
    buf_u8(out, '\n');
    verdict_add_memory(verdict, "memory: ", out);
    add_problems(verdict, colour, out);
    verdict_add_hottest(verdict, out);
}

void verdict_unnamed(const struct verdict *verdict, struct buf *out)
{
    char hex[BUILD_ID_HEX_SIZE];
    buf_printf(out, "%.1f\n", percent_of(verdict, verdict->named));
    for (size_t i = 0; i < verdict->shortfall_count; i++) {
        const struct shortfall *entry = &verdict->shortfalls[i];
        if (!flaw_is_of_names(entry->flaw))
            continue;
        buf_printf(out, "%.1f\t", verdict_share(verdict, entry->weight));
        text_clean(out, entry->module);
        buf_printf(out, "\t%s\n", entry->id.size ? build_id_hex(&entry->id, hex) : "");
    }
}

static void add_row(struct buf *out, const char *label, const char *value)
{
    if (!value)
        return;
    buf_printf(out, "%-14s", label);
    text_clean(out, value);
    buf_u8(out, '\n');
}

static void add_modules(const struct verdict *verdict, bool of_names, struct buf *out)
{
    char hex[BUILD_ID_HEX_SIZE];
    for (size_t i = 0, shown = 0; i < verdict->shortfall_count && shown < MODULES_SHOWN; i++) {
        const struct shortfall *entry = &verdict->shortfalls[i];
        if (flaw_is_of_names(entry->flaw) != of_names || percent_of(verdict, entry->weight) < 1)
            continue;
        if (!shown++)
            buf_puts(out, of_names ? "\nsamples without a name are in\n" : "\nstacks break in\n");
        buf_printf(out, "%7.1f%%  ", percent_of(verdict, entry->weight));
        text_clean(out, entry->module);
        if (of_names && entry->id.size && !verdict_fact(verdict, "text"))
            buf_printf(out, "  (build-id %s)", build_id_hex(&entry->id, hex));
        buf_u8(out, '\n');
    }
}

static void add_accounts(const struct noted_accounts *accounts, struct buf *out)
{
    double covered = noted_covered_percent(accounts);
    if (accounts->known)
        buf_printf(out, "CPU time      %.2f s\n", (double)accounts->cpu_ns / NS_PER_SECOND);
    if (!isnan(covered))
        buf_printf(out, "covered       %.1f%%\n", rounded_down(covered));
}

static void add_trigger(const struct verdict *verdict, struct buf *out)
{
    struct firing firing;
    if (!firing_parse(verdict_fact(verdict, "trigger"), &firing))
        return;
    char *text = xformat("%s at %s: %s", firing.condition, firing.utc, firing.cause);
    add_row(out, "trigger", text);
    free(text);
}

void verdict_text(const struct verdict *verdict, bool colour, struct buf *out)
{
    if (verdict_events_only(verdict)) {
        verdict_brief(verdict, colour, out);
        return;
    }
    buf_printf(out, "samples       %" PRIu64 " in %.1f s, from %zu process%s\n", verdict->samples,
               (double)(verdict->last_time - verdict->first_time) / NS_PER_SECOND,
               verdict->process_count, verdict->process_count == 1 ? "" : "es");
    buf_printf(out, "named         %.1f%%\n", percent_of(verdict, verdict->named));
    buf_printf(out, "whole stacks  %.1f%%\n", percent_of(verdict, verdict->whole));
    buf_printf(out, "lost          %" PRIu64 "\n", verdict->lost);
    add_accounts(&verdict->accounts, out);
    verdict_add_memory(verdict, "memory        ", out);
    if (verdict->throttled)
        buf_printf(out, "throttled     %" PRIu64 " times\n", verdict->throttled);
    if (verdict->stackless_waits)
        buf_printf(out, "no stack      %" PRIu64 " waits, which the shares leave out\n",
                   verdict->stackless_waits);
    add_row(out, "recorder", verdict_recorder(verdict));
    add_row(out, "event", verdict_event(verdict));
    add_trigger(verdict, out);
    add_modules(verdict, true, out);
    add_modules(verdict, false, out);
    buf_puts(out, verdict->problem_count ? "\n" : "\nno problems\n");
    add_problems(verdict, colour, out);
}
