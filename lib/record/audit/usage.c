#include "record/audit/usage.h"

#include <stdlib.h>

#include "os/cgroup.h"

static bool read_counter(const char *folder, bool unified, struct cpu_time *time)
{
    u64 all, system;
    if (!cgroup_cpu_time(folder, unified, &all, &system))
        return false;
    *time = (struct cpu_time){(s64)all, (s64)system};
    return true;
}

static bool holds_exactly(const char *folder, const struct pids *wanted)
{
    struct pids pids = {0};
    cgroup_pids(folder, &pids);
    pids_sort(&pids);
    bool same = pids.count == wanted->count &&
                memcmp(pids.items, wanted->items, pids.count * sizeof *pids.items) == 0;
    pids_free(&pids);
    return same;
}

/* Under v1 the counter is in another hierarchy, whose groups need not match the target's. */
static void find_matching_group(struct usage *usage, const struct target *target)
{
    struct pids pids = {0};
    struct cgroup_place place = {0};
    cgroup_pids(target->cgroup, &pids);
    pids_sort(&pids);
    bool more = pids.count && cgroup_place_of(pids.items[0], "cpuacct", &place);
    while (more && !holds_exactly(place.folder, &pids))
        more = cgroup_place_up(&place);
    if (more)
        *usage = (struct usage){.folder = xstrdup(place.folder), .unified = place.unified};
    free(place.folder);
    pids_free(&pids);
}

void usage_begin(struct usage *usage, const struct target *target)
{
    *usage = (struct usage){.unified = target->cgroup_unified};
    if (target->kind != TARGET_CGROUP || target->next)
        return;
    if (read_counter(target->cgroup, usage->unified, &usage->first))
        usage->folder = xstrdup(target->cgroup);
    else
        find_matching_group(usage, target);
    if (usage_read(usage))
        usage->first = usage->last;
    else
        usage_free(usage);
}

bool usage_read(struct usage *usage)
{
    struct cpu_time now;
    /* A counter that fell belongs to a new group of the same name. */
    if (!usage->folder || !read_counter(usage->folder, usage->unified, &now) ||
        now.all < usage->last.all)
        return false;
    usage->last = now;
    usage->read_at = monotonic_ns();
    return true;
}

struct cpu_time usage_total(const struct usage *usage)
{
    return (struct cpu_time){usage->last.all - usage->first.all,
                             usage->last.system - usage->first.system};
}

void usage_free(struct usage *usage)
{
    free(usage->folder);
    usage->folder = NULL;
}
