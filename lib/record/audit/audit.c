/* The facts, with times in nanoseconds of CLOCK_MONOTONIC:
 *     cpu-time BEGIN END ALL SYSTEM THREADS
 *     cpu-process PID NS NAME                           for each of the busiest
 *     collector PID                                     for each of ours among the recorded
 *     switches COUNT                                    at least this many
 *     no-target 1
 *     cpu-quota MILLICORES PERIODS THROTTLED NS FOLDER
 *     cpu-throttled BEGIN END                           for each stretch */
#include "record/audit/audit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/notes.h"
#include "os/members.h"
#include "record/audit/quota.h"
#include "record/audit/readings.h"
#include "record/audit/usage.h"

enum {
    REST_PER_WORK = 200,
    SETTLING_TRIES = 4,
    PLACES_A_READING = 4,
    THREADS_LOOKED_AT = 256,
};

#define READING_INTERVAL (200 * NS_PER_MS)

struct audit {
    struct members members;
    struct accounts targets;
    struct accounts collector; /* a cgroup's counter includes us, if we stand in it */
    struct usage usage;
    struct cgroup_mounts mounts;
    struct quotas quotas;
    struct readings readings;
    size_t next_placed;
    u64 began;
    u64 first_runs;
    u64 next_reading;
};

static void watch_quota_of(struct audit *audit, pid_t pid)
{
    struct buf groups = {0};
    struct cgroup_place place;
    proc_read(pid, "cgroup", &groups);
    if (cgroup_place_in(&audit->mounts, buf_cstr(&groups), "cpu", &place))
        quotas_watch(&audit->quotas, &place);
    free(place.folder);
    buf_free(&groups);
}

/* A few processes at a time, since any of them may move. With no target, another container's quota
 * would be no fault of this recording's. */
static void watch_quotas(struct audit *audit)
{
    const struct pids *pids = &audit->members.pids;
    if (audit->members.target->kind == TARGET_ALL)
        watch_quota_of(audit, getpid());
    else
        for (size_t i = 0; i < MIN(pids->count, PLACES_A_READING); i++)
            watch_quota_of(audit, pids->items[audit->next_placed++ % pids->count]);
}

static bool read_processes(struct audit *audit)
{
    members_scan(&audit->members);
    return accounts_read(&audit->targets, &audit->members.pids);
}

/* Its time is 0 if nothing could be read. */
static struct reading take_reading(const struct audit *audit)
{
    struct cpu_time time = accounts_total(&audit->targets);
    const struct quotas *quotas = &audit->quotas;
    u64 read_at = audit->targets.most_threads ? audit->targets.read_at : 0;
    if (audit->usage.folder) {
        struct cpu_time group = usage_total(&audit->usage),
                        ours = accounts_total(&audit->collector);
        time.all = MAX(group.all - ours.all, 0);
        time.system = MIN(MAX(group.system - ours.system, 0), time.all);
        read_at = audit->usage.read_at;
    }
    return (struct reading){read_at,
                            (u64)time.all,
                            (u64)time.system,
                            audit->targets.most_threads,
                            quotas->millicores,
                            quotas->sum.periods,
                            quotas->sum.throttled,
                            quotas->sum.ns};
}

static void note_collector(const struct audit *audit)
{
    for (size_t i = 0; i < audit->members.collector.count; i++)
        note_fact("collector", "%d", audit->members.collector.items[i]);
}

static void read_groups(struct audit *audit)
{
    if (usage_read(&audit->usage))
        accounts_read(&audit->collector, &audit->members.collector);
    quotas_read(&audit->quotas);
    watch_quotas(audit);
    struct reading reading = take_reading(audit);
    if (reading.time)
        readings_add(&audit->readings, &reading, audit->quotas.folder);
}

static u64 count_runs(const struct audit *audit)
{
    return proc_schedstat_sum(&audit->members.pids, THREADS_LOOKED_AT).runs;
}

struct audit *audit_begin(const struct target *target)
{
    struct audit *audit = xcalloc(1, sizeof *audit);
    audit->members.target = target;
    cgroup_mounts_read(&audit->mounts);
    bool settled = false;
    for (int try = 0; try < SETTLING_TRIES && !settled; try++) {
        accounts_close(&audit->targets);
        audit->targets =
            (struct accounts){.own_only = target_is_tree(target) && target->no_children};
        settled = read_processes(audit);
    }
    usage_begin(&audit->usage, target);
    audit->began = audit->usage.folder ? audit->usage.read_at : audit->targets.read_at;
    audit->next_reading = audit->began + READING_INTERVAL;
    read_groups(audit);
    audit->first_runs = count_runs(audit);
    note_collector(audit);
    if (target->kind == TARGET_ALL)
        note_fact("no-target", "1");
    return audit;
}

void audit_tick(struct audit *audit)
{
    u64 now = monotonic_ns();
    if (now < audit->next_reading)
        return;
    u64 before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!read_processes(audit))
        read_processes(audit);
    read_groups(audit);
    u64 cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    audit->next_reading = now + MAX(READING_INTERVAL, cost * REST_PER_WORK);
}

static void note_time(const struct audit *audit)
{
    struct reading last = take_reading(audit);
    if (!last.time)
        return;
    note_fact("cpu-time", "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, audit->began,
              last.time, last.cpu_all, last.cpu_system, last.threads);
    const struct busy_process *busiest = audit->targets.busiest;
    for (size_t i = 0; i < BUSIEST_KEPT && busiest[i].ns; i++)
        note_fact("cpu-process", "%d %" PRId64 " %s", busiest[i].pid, busiest[i].ns,
                  busiest[i].comm);
}

void audit_end(struct audit *audit)
{
    if (!audit)
        return;
    for (int try = 0; try < SETTLING_TRIES && !read_processes(audit); try++)
        continue;
    read_groups(audit);
    accounts_close(&audit->targets);
    accounts_close(&audit->collector);
    note_time(audit);
    note_fact("switches", "%" PRIu64, saturating_less(count_runs(audit), audit->first_runs));
    note_collector(audit);
    quotas_note(&audit->quotas);

    readings_free(&audit->readings);
    quotas_free(&audit->quotas);
    cgroup_mounts_free(&audit->mounts);
    usage_free(&audit->usage);
    members_free(&audit->members);
    free(audit);
}
