#include "record/pmu/catalog.h"

#include <stdlib.h>

#include "base/buf.h"
#include "base/nearest.h"
#include "record/pmu/files.h"
#include "record/pmu/libpfm.h"
#include "record/pmu/names.h"
#include "record/pmu/sysfs.h"
#include "record/pmu/terms.h"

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

static void consider(const struct pmu_entry *entry, void *nearest)
{
    nearest_offer(nearest, entry->name);
}

bool pmu_suggest(const char *root, const char *name, struct error *err)
{
    struct nearest nearest = {.wanted = name, .only_close = true};
    pmu_catalog_each(root, consider, &nearest);
    if (strchr(name, ':') || strchr(name, '_'))
        pmu_tracepoints_each(root, consider, &nearest);
    char *names = nearest_take(&nearest);
    bool found = *names;
    if (found)
        error_fix(err, "did you mean %s?", names);
    else
        error_fix(err, "'pmuprobe list' shows the events that work here");
    free(names);
    return found;
}
