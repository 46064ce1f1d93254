#include "record/trigger/gauges.h"

#include <stdlib.h>

#include "os/cgroup.h"
#include "os/limits.h"
#include "os/resident.h"

/* Fewer periods than this are a moment, not a share. */
#define PERIODS_LEAST 5

/* In a cgroup, whoever enters it with a shell would be a head too. So only its emptying counts. */
static void read_heads(struct gauges *gauges)
{
    const struct target *target = gauges->members.target;
    struct pids listed = {0};
    target_list(target, &listed);
    gauges->ended = gauges->occupied && !listed.count;
    gauges->occupied = listed.count;
    for (size_t i = 0; i < gauges->heads.count; i++)
        gauges->ended |= !proc_alive(gauges->heads.items[i]);
    gauges->heads.count = 0;
    for (size_t i = 0; target_is_tree(target) && i < listed.count; i++) {
        struct proc_stat stat;
        if (proc_stat(listed.items[i], &stat) == 0 && !pids_has(&gauges->members.pids, stat.parent))
            pids_add(&gauges->heads, listed.items[i]);
    }
    pids_free(&listed);
}

/* One process at a time, until one is found that has a quota. */
static void find_quota(struct gauges *gauges)
{
    const struct pids *pids = &gauges->members.pids;
    struct limits limits = {0};
    if (pids->count)
        limits_read(pids->items[gauges->next_placed++ % pids->count], &limits);
    const struct limit *quota = limits_headroom(&limits, RESOURCE_CPU).limit;
    gauges->quota_folder = quota ? xstrdup(quota->folder) : NULL;
    limits_free(&limits);
}

static void read_throttling(struct gauges *gauges, struct gauge_reading *now)
{
    if (!gauges->quota_folder)
        find_quota(gauges);
    const char *folder = gauges->quota_folder;
    now->has_quota = folder &&
                     cgroup_read_number(folder, "cpu.stat", "nr_periods", &now->periods) &&
                     cgroup_read_number(folder, "cpu.stat", "nr_throttled", &now->throttled);
    if (now->has_quota)
        return;
    free(gauges->quota_folder);
    gauges->quota_folder = NULL;
}

void gauges_read(struct gauges *gauges, unsigned wanted)
{
    struct gauge_reading *readings = gauges->readings, now = {.time = monotonic_ns()};
    members_scan(&gauges->members);
    if (wanted & GAUGE_CPU) {
        /* A child that was reaped during the reading may be in it twice. */
        if (!accounts_read(&gauges->accounts, &gauges->members.pids)) {
            members_scan(&gauges->members);
            accounts_read(&gauges->accounts, &gauges->members.pids);
        }
        now.cpu_ns = (u64)accounts_total(&gauges->accounts).all;
    }
    if (wanted & GAUGE_THROTTLED)
        read_throttling(gauges, &now);
    if (wanted & GAUGE_ENDED)
        read_heads(gauges);
    memmove(readings + 1, readings, (GAUGE_READINGS - 1) * sizeof *readings);
    readings[0] = now;
}

void gauges_free(struct gauges *gauges)
{
    members_free(&gauges->members);
    accounts_close(&gauges->accounts);
    pids_free(&gauges->heads);
    free(gauges->quota_folder);
}

/* The newest reading that is a span old; until there is one, the newest of all. */
static const struct gauge_reading *span_ago(const struct gauges *gauges)
{
    const struct gauge_reading *readings = gauges->readings;
    for (size_t i = 1; i < GAUGE_READINGS && readings[i].time; i++)
        if (readings[0].time - readings[i].time >= GAUGE_SPAN_NS)
            return &readings[i];
    return readings;
}

double gauge_cpu(const struct gauges *gauges)
{
    const struct gauge_reading *now = gauges->readings, *then = span_ago(gauges);
    return 100.0 * (double)saturating_less(now->cpu_ns, then->cpu_ns) /
           (double)MAX(now->time - then->time, 1);
}

double gauge_rss(const struct gauges *gauges)
{
    u64 sum = 0;
    for (size_t i = 0; i < gauges->members.pids.count; i++)
        sum += resident_of(gauges->members.pids.items[i]).all;
    return (double)sum;
}

double gauge_throttled(const struct gauges *gauges)
{
    const struct gauge_reading *now = gauges->readings, *then = span_ago(gauges);
    u64 periods = then->has_quota ? saturating_less(now->periods, then->periods) : 0;
    if (periods < PERIODS_LEAST)
        return 0;
    return 100.0 * (double)saturating_less(now->throttled, then->throttled) / (double)periods;
}

double gauge_ended(const struct gauges *gauges)
{
    return gauges->ended;
}
