#include "record/audit/quota.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/notes.h"

enum {
    GROUPS_MAX = 32,
};

struct quota_group {
    char *folder;
    bool unified;
    double cores; /* the last quota that it had */
    struct throttling first, last;
    u64 read_at;
    struct throttled_spans spans;
};

static bool read_throttling(const struct quota_group *group, struct throttling *counts)
{
    const char *folder = group->folder,
               *time = group->unified ? "throttled_usec" : "throttled_time";
    if (!cgroup_read_number(folder, "cpu.stat", "nr_throttled", &counts->throttled) ||
        !cgroup_read_number(folder, "cpu.stat", "nr_periods", &counts->periods) ||
        !cgroup_read_number(folder, "cpu.stat", time, &counts->ns))
        return false;
    counts->ns *= group->unified ? 1000 : 1;
    return true;
}

static void watch_group(struct quotas *quotas, const struct cgroup_place *place)
{
    for (size_t i = 0; i < quotas->count; i++)
        if (strcmp(quotas->groups[i].folder, place->folder) == 0)
            return;
    struct quota_group group = {place->folder, place->unified, .read_at = monotonic_ns()};
    if (quotas->count == GROUPS_MAX || !read_throttling(&group, &group.first))
        return;
    group.folder = xstrdup(place->folder);
    group.last = group.first;
    GROW(quotas->groups, quotas->capacity, quotas->count + 1);
    quotas->groups[quotas->count++] = group;
}

void quotas_watch(struct quotas *quotas, struct cgroup_place *place)
{
    do
        watch_group(quotas, place);
    while (cgroup_place_up(place));
}

static void join_nearest(struct throttled_spans *spans)
{
    struct span *items = spans->items;
    size_t best = 1;
    for (size_t i = 2; i < spans->count; i++)
        if (items[i].begin - items[i - 1].end < items[best].begin - items[best - 1].end)
            best = i;
    items[best - 1].end = items[best].end;
    memmove(items + best, items + best + 1, (--spans->count - best) * sizeof *items);
}

void throttled_spans_add(struct throttled_spans *spans, u64 begin, u64 end)
{
    if (spans->count && spans->items[spans->count - 1].end == begin) {
        spans->items[spans->count - 1].end = end;
        return;
    }
    if (spans->count == THROTTLED_SPANS_MAX)
        join_nearest(spans);
    spans->items[spans->count++] = (struct span){begin, end};
}

void throttling_note(u64 millicores, struct throttling counts, const struct throttled_spans *spans,
                     const char *folder)
{
    note_fact("cpu-quota", "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", millicores,
              counts.periods, counts.throttled, counts.ns, folder);
    for (size_t i = 0; i < spans->count; i++)
        note_fact("cpu-throttled", "%" PRIu64 " %" PRIu64, spans->items[i].begin,
                  spans->items[i].end);
}

static struct throttling since(struct throttling before, struct throttling now)
{
    return (struct throttling){now.periods - before.periods, now.throttled - before.throttled,
                               now.ns - before.ns};
}

static u64 millicores_of(const struct quota_group *group)
{
    return (u64)(group->cores * 1000 + 0.5);
}

void quotas_read(struct quotas *quotas)
{
    u64 now = monotonic_ns();
    struct throttling most = {0};
    for (size_t i = 0; i < quotas->count; i++) {
        struct quota_group *group = &quotas->groups[i];
        struct throttling counts;
        if (!read_throttling(group, &counts) || counts.periods < group->last.periods)
            continue;
        struct throttling added = since(group->last, counts);
        if (added.periods)
            cgroup_cpu_quota(group->folder, group->unified, &group->cores);
        if (added.throttled)
            throttled_spans_add(&group->spans, group->read_at, now);
        if (added.ns > most.ns || (added.periods && !most.periods))
            most = added;
        if (added.periods && added.ns == most.ns && (added.ns || !quotas->sum.ns)) {
            quotas->millicores = millicores_of(group);
            quotas->folder = group->folder;
        }
        group->last = counts;
        group->read_at = now;
    }
    quotas->sum.periods += most.periods;
    quotas->sum.throttled += most.throttled;
    quotas->sum.ns += most.ns;
}

static u64 time_lost(const struct quota_group *group)
{
    return group->last.ns - group->first.ns;
}

void quotas_note(const struct quotas *quotas)
{
    const struct quota_group *worst = NULL;
    for (size_t i = 0; i < quotas->count; i++)
        if (quotas->groups[i].cores > 0 &&
            (!worst || time_lost(&quotas->groups[i]) > time_lost(worst)))
            worst = &quotas->groups[i];
    if (worst)
        throttling_note(millicores_of(worst), since(worst->first, worst->last), &worst->spans,
                        worst->folder);
}

void quotas_free(struct quotas *quotas)
{
    for (size_t i = 0; i < quotas->count; i++)
        free(quotas->groups[i].folder);
    free(quotas->groups);
}
