/* Whether two traces can be compared at all. */
#include <errno.h>

#include "report/profile/events.h"
#include "report/rise/rise.h"

enum {
    SAMPLES_MIN = 100,
    COVERAGE_GAP_MIN = 10, /* in points; the accounts are no finer on a short recording */
};

static const char *name_of(const struct profile *profile, const struct profile_trace *trace)
{
    return profile_label_of(profile, trace->label);
}

static bool has_problem(const json_t *verdict, const char *code)
{
    const json_t *problems = json_object_get(verdict, "problems");
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const char *own = json_string_value(json_object_get(json_array_get(problems, i), "code"));
        if (own && strcmp(own, code) == 0)
            return true;
    }
    return false;
}

/* Sets `covered` to the percentage of the CPU time that has samples, or NAN. */
static int check_trace(const struct profile *profile, const struct profile_trace *trace,
                       double *covered, struct error *err)
{
    json_t *verdict = trace->verdict ? json_loads(trace->verdict, 0, NULL) : NULL;
    const json_t *percent = json_object_get(verdict, "covered_percent");
    *covered = json_is_number(percent) ? json_number_value(percent) : NAN;
    bool truncated = has_problem(verdict, "truncated");
    json_decref(verdict);
    if (truncated) {
        fail(err, EINVAL, "'%s' is truncated", name_of(profile, trace));
        error_fix(err, "copy or record it again");
        return -EINVAL;
    }
    double samples = profile->type.unit == UNIT_SAMPLES ? trace->weight : (double)trace->samples;
    if (trace->weight > 0 && (samples >= SAMPLES_MIN || profile->has_waits))
        return 0;
    fail(err, ENODATA, "too few samples: '%s' has %.0f, and a comparison needs %d",
         name_of(profile, trace), samples, SAMPLES_MIN);
    error_fix(err, "record more work, or at a higher --rate");
    return -ENODATA;
}

int rise_check_traces(const struct profile *profile, struct rise_limit limit, struct error *err)
{
    const struct profile_trace *traces = profile->traces;
    if (!events_are_alike(traces[0].event, traces[1].event)) {
        fail(err, EINVAL, "they sample different events: '%s' has %s, and '%s' has %s",
             name_of(profile, &traces[0]), traces[0].event, name_of(profile, &traces[1]),
             traces[1].event);
        error_fix(err, "record both with the same --event and the same privileges");
        return -EINVAL;
    }
    double covered[2];
    for (size_t i = 0; i < 2; i++) {
        int status = check_trace(profile, &traces[i], &covered[i], err);
        if (status < 0)
            return status;
    }
    if (!(fabs(covered[0] - covered[1]) > fmax(limit.percent, COVERAGE_GAP_MIN)))
        return 0;
    fail(err, EINVAL, "samples cover %.0f%% of the CPU time in '%s', and %.0f%% in '%s'",
         covered[0], name_of(profile, &traces[0]), covered[1], name_of(profile, &traces[1]));
    error_fix(err, "'collect check' on each says where the rest went");
    return -EINVAL;
}
