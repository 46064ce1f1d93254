#include "record/pmu/tracepoint.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/mounts.h"
#include "record/pmu/catalog.h"
#include "record/pmu/files.h"
#include "record/pmu/sysfs.h"
#include "record/pmu/terms.h"

/* The mount table is asked, because a mere look into debugfs's tracing folder mounts tracefs. */
static char *events_folder(const char *root)
{
    char *mount = root ? NULL : mounts_find("tracefs");
    char *folder = mount ? xformat("%s/events", mount)
                         : xformat("%s/sys/kernel/tracing/events", root ? root : "");
    free(mount);
    return folder;
}

bool pmu_looks_like_tracepoint(const char *name)
{
    const char *colon = strchr(name, ':');
    if (!colon || colon == name || !colon[1])
        return false;
    for (const char *at = name; *at; at++) {
        if (at != colon && !isalnum((u8)*at) && *at != '_' && *at != '-')
            return false;
    }
    return true;
}

static int refuse_folder(const char *folder, struct error *err)
{
    if (errno == ENOENT) {
        fail(err, EACCES, "tracepoints cannot be looked up: tracefs is not mounted");
        error_fix(err, "mount -t tracefs nodev /sys/kernel/tracing; for a container, bind the "
                       "host's: -v /sys/kernel/tracing:/sys/kernel/tracing:ro");
    } else {
        fail_errno(err, "cannot read '%s'", folder);
        error_fix(err, "run as root, who alone may read tracefs");
    }
    return -EACCES;
}

static int read_tracepoint(const char *folder, const char *name, struct pmu_event *event,
                           struct error *err)
{
    const char *colon = strchr(name, ':');
    char *given = xstrndup(name, colon - name);
    char *system = pmu_find_name(folder, "", given);
    char *point = system ? pmu_find_name(folder, system, colon + 1) : NULL;
    char *line = point ? pmu_read_line("%s/%s/%s/id", folder, system, point) : NULL;
    u64 id;
    int result = 0;
    if (line && pmu_parse_number(line, &id)) {
        pmu_add_part(event, "tracepoint", PERF_TYPE_TRACEPOINT)->attr.config = id;
        event->encoding = xformat("%s:%s", system, point);
    } else if (point && !line && errno == EACCES) {
        result = refuse_folder(folder, err);
    } else {
        result = fail(err, ENOENT, "no event or tracepoint has this name");
    }
    free(line);
    free(point);
    free(system);
    free(given);
    return result;
}

int pmu_tracepoint_resolve(const char *root, const char *name, struct pmu_event *event,
                           struct error *err)
{
    char *folder = events_folder(root);
    int result = eaccess(folder, R_OK | X_OK) == 0 ? read_tracepoint(folder, name, event, err)
                                                   : refuse_folder(folder, err);
    free(folder);
    return result;
}

void pmu_tracepoints_each(const char *root, pmu_visitor *visit, void *context)
{
    char *folder = events_folder(root);
    struct pmu_names systems = pmu_read_names(folder, "");
    for (size_t i = 0; i < systems.count; i++) {
        struct pmu_names points = pmu_read_names(folder, systems.list[i]);
        for (size_t j = 0; j < points.count; j++) {
            if (strcmp(points.list[j], "enable") == 0 || strcmp(points.list[j], "filter") == 0)
                continue;
            char *name = xformat("%s:%s", systems.list[i], points.list[j]);
            visit(&(struct pmu_entry){name, "tracepoint", ""}, context);
            free(name);
        }
        pmu_names_free(&points);
    }
    pmu_names_free(&systems);
    free(folder);
}
