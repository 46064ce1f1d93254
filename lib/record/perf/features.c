/* Finds a feature by asking perf to use it. `record --dry-run` sets up and then stops, so the
 * answer is about the build, and holds where perf_event_open is denied. */
#include <stdlib.h>

#include "record/perf/perfpick.h"

#define MOST_WORDS 8

static const struct feature {
    const char *name;
    const char *words[MOST_WORDS];
    const char *output; /* what a line of stdout must hold, or NULL */
} features[] = {
    {"record", {"record", "--dry-run"}, NULL},
    {"pipe", {"record", "--dry-run", "--no-buffering", "-o", "-"}, NULL},
    {"clockid", {"record", "--dry-run", "-k", "mono"}, NULL},
    {"dwarf", {"record", "--dry-run", "--call-graph", "dwarf"}, NULL},
    {"user-callchains", {"record", "--dry-run", "--user-callchains"}, NULL},
    {"switch-events", {"record", "--dry-run", "--switch-events"}, NULL},
    {"cgroup", {"record", "--dry-run", "--all-cgroups"}, NULL},
    {"namespaces", {"record", "--dry-run", "--namespaces"}, NULL},
    {"buildid-mmap", {"record", "--dry-run", "--buildid-mmap"}, NULL},
    {"zstd", {"record", "--dry-run", "--compression-level=1"}, NULL},
    {"libpfm", {"record", "--dry-run", "--pfm-events", "PERF_COUNT_SW_CPU_CLOCK"}, NULL},
    {"off-cpu", {"record", "--dry-run", "--off-cpu"}, NULL},
    {"jit", {"inject", "--jit", "--list-opts"}, "--jit"},
    {"report", {"report", "--list-opts"}, "--stdio"},
    {"tui", {"report", "--list-opts"}, "--tui"},
    {"script", {"script", "--list-opts"}, "--fields"},
};

static const struct feature *find_feature(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        if (strcasecmp(name, features[i].name) == 0)
            return &features[i];
    }
    return NULL;
}

char *perfpick_unknown_feature(const char *list)
{
    char *copy = xstrdup(list), *rest = copy, *unknown = NULL;
    for (const char *name; !unknown && (name = strsep(&rest, ","));) {
        if (!find_feature(name))
            unknown = xstrdup(name);
    }
    free(copy);
    return unknown;
}

/* For an option that was compiled out, perf warns and carries on. */
static char *try_feature(const char *perf, const struct feature *feature, u64 limit_ns)
{
    const char *argv[MOST_WORDS + 2] = {perf};
    struct child run;
    memcpy(argv + 1, feature->words, sizeof feature->words);
    child_run(&run, argv, limit_ns);
    bool listed = feature->output && strstr(buf_cstr(&run.output), feature->output);
    /* perf's exit status after listing its options is not 0. */
    char *why = feature->output && !run.error ? NULL : child_failure(&run);
    if (!why &&
        (feature->output ? !listed : strstr(buf_cstr(&run.complaint), "is being ignored") != NULL))
        why = xstrdup("it was built without it");
    char *problem = why ? xformat("lacks %s: %s", feature->name, why) : NULL;
    free(why);
    child_free(&run);
    return problem;
}

void perfpick_try_features(struct perfpick_candidate *candidate, const char *list, u64 limit_ns)
{
    char *copy = xstrdup(list), *rest = copy;
    for (const char *name; !candidate->problem && (name = strsep(&rest, ","));) {
        const struct feature *feature = find_feature(name);
        if (feature)
            candidate->problem = try_feature(candidate->path, feature, limit_ns);
    }
    free(copy);
}
