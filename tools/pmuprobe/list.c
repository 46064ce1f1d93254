/* `pmuprobe list`: runs each known event that matches, and shows those that work. */
#include <fnmatch.h>
#include <stdlib.h>

#include "base/text.h"
#include "pmuprobe.h"
#include "record/pmu/catalog.h"
#include "record/pmu/sysfs.h"

/* The kernel takes tens of milliseconds to close a tracepoint, and there are thousands. */
#define TRACEPOINTS_TRIED 16

struct listing {
    const struct pmuprobe_options *options;
    const char *pmu;
    struct pmuprobe_table table;
    size_t matched, tracepoints;
    struct pmu_probe refusal; /* the first; it owns no event */
    char *refused_name;
    struct pmu_probe hardware; /* a status that holds for every hardware event, or ok */
    struct pmu_probe tracepoint;
};

static bool matches_pattern(const char *pattern, const char *name)
{
    if (strpbrk(pattern, "*?["))
        return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
    return strcasestr(name, pattern) != NULL;
}

static bool is_wanted(const struct listing *l, const struct pmu_entry *entry,
                      const struct pmu_event *event)
{
    bool found = !l->pmu || pmu_name_covers(entry->pmu, l->pmu) ||
                 (event->hardware && strcasecmp(l->pmu, "cpu") == 0);
    for (size_t i = 0; !found && i < event->part_count; i++)
        found = pmu_name_covers(event->parts[i].pmu, l->pmu);
    return found;
}

static void copy_status(struct pmu_probe *to, const struct pmu_probe *from)
{
    to->status = from->status;
    to->why = from->why;
}

/* The status word, which is "untried" for a tracepoint whose fellows work. */
static const char *run_entry(struct listing *l, struct pmu_probe *probe)
{
    bool is_tracepoint = probe->event.parts[0].attr.type == PERF_TYPE_TRACEPOINT;
    if (is_tracepoint && ++l->tracepoints > TRACEPOINTS_TRIED) {
        copy_status(probe, &l->tracepoint);
        return probe->status == PMU_OK ? "untried" : pmu_status_name(probe->status);
    }
    if (probe->event.hardware && l->hardware.status != PMU_OK)
        copy_status(probe, &l->hardware);
    else
        pmu_probe_run(l->options->root, PMU_PROVE_COUNTS, probe);
    if (probe->event.hardware && probe->status == PMU_BUSY)
        copy_status(&l->hardware, probe);
    if (is_tracepoint && (l->tracepoints == 1 || probe->status == PMU_OK))
        copy_status(&l->tracepoint, probe);
    return pmu_status_name(probe->status);
}

static void list_entry(const struct pmu_entry *entry, void *context)
{
    struct listing *l = context;
    const struct pmuprobe_options *options = l->options;
    struct pmu_probe probe;
    if (options->name_count && !matches_pattern(options->names[0], entry->name))
        return;
    const char *status = pmu_status_name(pmu_probe_name(options->root, entry->name, &probe));
    if (probe.status != PMU_UNKNOWN_EVENT && is_wanted(l, entry, &probe.event)) {
        l->matched++;
        if (probe.status == PMU_OK)
            status = run_entry(l, &probe);
        /* Another machine's events cannot work here, so there existing is enough. */
        if (probe.status == PMU_OK || options->all || (options->root && probe.event.encoding)) {
            pmuprobe_row(&l->table, entry->name, status, &probe, entry->description);
        } else if (!l->refused_name) {
            l->refused_name = xstrdup(entry->name);
            copy_status(&l->refusal, &probe);
        }
    }
    pmu_event_free(&probe.event);
}

int pmuprobe_list(const struct pmuprobe_options *options)
{
    struct listing l = {.options = options, .pmu = options->pmu, .table.json = options->json};
    if (l.pmu && strcasecmp(l.pmu, "rapl") == 0)
        l.pmu = "power";
    bool tracepoints_only = l.pmu && strcasecmp(l.pmu, "tracepoint") == 0;
    if (!tracepoints_only)
        pmu_catalog_each(options->root, list_entry, &l);
    if (tracepoints_only || (!l.pmu && (options->all || options->name_count)))
        pmu_tracepoints_each(options->root, list_entry, &l);
    pmuprobe_end_table(&l.table);

    if (!l.matched && tracepoints_only &&
        pmu_probe_name(options->root, "sched:sched_switch", &l.refusal) != PMU_OK) {
        msg_report(&l.refusal.why);
    } else if (!l.matched) {
        msg_error("no known event matches");
        msg_fix("'pmuprobe list --all' shows every event");
    } else if (!l.table.rows) {
        msg_error("none of the %zu matching events works here; --all says why for each", l.matched);
        pmuprobe_complain(l.refused_name, &l.refusal);
    }
    pmu_event_free(&l.refusal.event);
    free(l.refused_name);
    return l.table.rows ? 0 : 1;
}
