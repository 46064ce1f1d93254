#include "pmu/catalog.h"

#include <stdlib.h>

#include "base/buf.h"
#include "pmu/files.h"
#include "pmu/libpfm.h"
#include "pmu/names.h"
#include "pmu/sysfs.h"
#include "pmu/terms.h"

#define SUGGESTIONS 3
#define LONGEST_COMPARED 96

static void each_generic(pmu_visitor *visit, void *context)
{
    struct pmu_generic generic;
    for (size_t i = 0; pmu_generic_at(i, &generic); i++) {
        const char *pmu = generic.type == PERF_TYPE_SOFTWARE ? "software" : "cpu";
        visit(&(struct pmu_entry){generic.name, pmu, ""}, context);
    }
}

static void each_synonym(pmu_visitor *visit, void *context)
{
    const struct pmu_synonym *synonym;
    for (size_t i = 0; (synonym = pmu_synonym_at(i)); i++) {
        const char *slash = strchr(synonym->meaning, '/');
        char *pmu = slash ? xstrndup(synonym->meaning, slash - synonym->meaning) : xstrdup("cpu");
        visit(&(struct pmu_entry){synonym->name, pmu, ""}, context);
        free(pmu);
    }
}

static void each_of_device(const struct pmu_device *device, pmu_visitor *visit, void *context)
{
    struct pmu_names files = pmu_read_names(device->path, "events");
    for (size_t i = 0; i < files.count; i++) {
        if (!pmu_is_event_file(files.list[i]))
            continue;
        char *name = xformat("%s/%s/", device->name, files.list[i]);
        char *terms = pmu_read_line("%s/events/%s", device->path, files.list[i]);
        visit(&(struct pmu_entry){name, device->name, terms ? terms : ""}, context);
        free(terms);
        free(name);
    }
    pmu_names_free(&files);
}

void pmu_catalog_each(const char *root, pmu_visitor *visit, void *context)
{
    struct pmu_devices devices;
    each_generic(visit, context);
    each_synonym(visit, context);
    pmu_devices_read(root, &devices);
    for (size_t i = 0; i < devices.count; i++)
        each_of_device(&devices.list[i], visit, context);
    pmu_devices_free(&devices);
    pmu_libpfm_each(visit, context);
}

/* Insertions, deletions, replacements and swaps of neighbours each cost one. */
static size_t edit_distance(const char *a, const char *b)
{
    u8 cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    size_t rows = strnlen(a, LONGEST_COMPARED), columns = strnlen(b, LONGEST_COMPARED);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            int best = cost[i - 1][j - 1] + (pmu_fold(a[i - 1]) != pmu_fold(b[j - 1]));
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && pmu_fold(a[i - 1]) == pmu_fold(b[j - 2]) &&
                pmu_fold(a[i - 2]) == pmu_fold(b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

struct nearest {
    const char *wanted;
    size_t limit;
    struct {
        char *name;
        size_t distance;
    } best[SUGGESTIONS];
};

static void consider(const struct pmu_entry *entry, void *context)
{
    struct nearest *n = context;
    size_t wanted = strlen(n->wanted), length = strlen(entry->name), at = 0;
    size_t distance = MAX(wanted, length) - MIN(wanted, length);
    if (distance <= n->limit)
        distance = edit_distance(n->wanted, entry->name);
    if (wanted > 3 && strcasestr(entry->name, n->wanted))
        distance = MIN(distance, n->limit);
    for (; at < SUGGESTIONS && n->best[at].name && n->best[at].distance <= distance; at++) {
        if (pmu_same_name(n->best[at].name, entry->name))
            return;
    }
    if (distance > n->limit || at == SUGGESTIONS)
        return;
    free(n->best[SUGGESTIONS - 1].name);
    memmove(&n->best[at + 1], &n->best[at], (SUGGESTIONS - 1 - at) * sizeof n->best[0]);
    n->best[at].name = xstrdup(entry->name);
    n->best[at].distance = distance;
}

bool pmu_suggest(const char *root, const char *name, struct error *err)
{
    struct nearest n = {.wanted = name, .limit = MIN(1 + strlen(name) / 4, 5)};
    struct buf names = {0};
    pmu_catalog_each(root, consider, &n);
    if (strchr(name, ':') || strchr(name, '_'))
        pmu_tracepoints_each(root, consider, &n);
    for (size_t i = 0; i < SUGGESTIONS && n.best[i].name; i++) {
        buf_printf(&names, "%s'%s'", i ? " or " : "", n.best[i].name);
        free(n.best[i].name);
    }
    bool found = names.size > 0;
    if (found)
        error_fix(err, "did you mean %s?", buf_cstr(&names));
    else
        error_fix(err, "'pmuprobe list' shows the events that work here");
    buf_free(&names);
    return found;
}
