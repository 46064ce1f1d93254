/* The judgement, for people and for programs. */
#include <stdlib.h>

#include "base/json.h"
#include "report/rise/rise.h"

enum {
    LISTED_MAX = 100,
    CALLERS_SHOWN = 4,
};

static int by_explained(const void *left, const void *right)
{
    const struct riser *a = left, *b = right;
    return (a->explains < b->explains) - (a->explains > b->explains);
}

/* Those that explain a failure, the one that explains most first. The caller frees them. */
static struct riser *causes_of(const struct rise *rise, size_t *count)
{
    struct riser *causes = xcalloc(rise->count + 1, sizeof *causes);
    *count = 0;
    for (size_t i = 0; i < rise->count; i++)
        if (rise->risers[i].explains > 0)
            causes[(*count)++] = rise->risers[i];
    qsort(causes, *count, sizeof *causes, by_explained);
    return causes;
}

static void put_causes(struct buf *out, const struct rise *rise, const struct profile *profile)
{
    size_t count;
    struct riser *causes = causes_of(rise, &count);
    buf_printf(out, "\n%8s  %6s  %9s  %9s  function\n", "rise", "noise", "base", "now");
    for (const struct riser *cause = causes; cause < causes + count; cause++) {
        buf_printf(out, "%+7.1f%%  %5.1f%%  %9s  %9s  %s\n", cause->rise, cause->noise,
                   value_text(cause->amount[1], rise->unit).text,
                   value_text(cause->amount[0], rise->unit).text,
                   profile_label_of(profile, cause->function));
        for (size_t i = 0; i < MIN(cause->caller_count, CALLERS_SHOWN); i++)
            buf_printf(out, "%42sfrom %s\n", "", profile_label_of(profile, cause->callers[i]));
    }
    if (rise->is_even)
        buf_puts(out, "\nall functions rose alike: the run did more work, or its machine was "
                      "slower; --by share leaves that out\n");
    free(causes);
}

void rise_put_text(struct buf *out, const struct rise *rise, const struct profile *profile)
{
    const char *of = rise->limit.by_share ? "% of the whole" : "% of the base's whole";
    buf_printf(out, "whole: %s, against %s in the base (%+.1f%%)\n",
               value_text(rise->wholes[0], rise->unit).text,
               value_text(rise->wholes[1], rise->unit).text,
               100 * (rise->wholes[0] / rise->wholes[1] - 1));
    const char *what = rise->limit.by_share ? "function's share" : "function";
    if (rise->result == RISE_FAIL) {
        buf_printf(out, "failed: a %s rose by more than %g%s\n", what, rise->limit.percent, of);
        put_causes(out, rise, profile);
        return;
    }
    const struct riser *most = rise->risers;
    buf_printf(out, "passed: no %s rose by more than %g%s, beyond sampling noise\n", what,
               rise->limit.percent, of);
    if (most->rise >= 0.05)
        buf_printf(out, "the greatest rise is %.1f%%, with noise of %.1f%%, in %s\n", most->rise,
                   most->noise, profile_label_of(profile, most->function));
}

static json_t *riser_json(const struct riser *riser, const struct profile *profile)
{
    const struct profile_function *function = &profile->functions[riser->function];
    json_t *callers = riser->explains > 0 ? json_array() : NULL;
    for (size_t i = 0; callers && i < riser->caller_count; i++)
        json_array_append_new(callers, json_text(profile_label_of(profile, riser->callers[i])));
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o*}", "function", json_text(function->label),
                     "module", json_text(function->module), "rise_percent",
                     json_decimal(riser->rise, 2), "noise_percent", json_decimal(riser->noise, 2),
                     "base", json_decimal(riser->amount[1], 2), "now",
                     json_decimal(riser->amount[0], 2), "callers", callers);
}

json_t *rise_json(const struct rise *rise, const struct profile *profile)
{
    static const char *const results[] = {
        [RISE_PASS] = "pass", [RISE_FAIL] = "fail", [RISE_INCOMPARABLE] = "incomparable"};
    json_t *json = json_pack("{s:s, s:s, s:o}", "result", results[rise->result], "by",
                             rise->limit.by_share ? "share" : "time", "max_rise_percent",
                             json_decimal(rise->limit.percent, 3));
    if (rise->result == RISE_INCOMPARABLE) {
        json_object_update_new(json, json_pack("{s:o, s:o}", "cause", json_text(rise->why.text),
                                               "fix", json_text(rise->why.fix)));
        return json;
    }
    size_t count;
    struct riser *causes = causes_of(rise, &count);
    json_t *explaining = json_array(), *over = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(explaining, riser_json(&causes[i], profile));
    for (size_t i = 0; i < rise->count && json_array_size(over) < LISTED_MAX; i++)
        if (rise->risers[i].is_over)
            json_array_append_new(over,
                                  json_text(profile_label_of(profile, rise->risers[i].function)));
    json_object_update_new(
        json, json_pack("{s:s, s:o, s:o, s:o, s:o}", "unit", unit_name(rise->unit), "base",
                        json_decimal(rise->wholes[1], 2), "now", json_decimal(rise->wholes[0], 2),
                        "functions", explaining, "over_the_limit", over));
    free(causes);
    return json;
}
