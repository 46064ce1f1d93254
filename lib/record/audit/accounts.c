#include "record/audit/accounts.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    DEPTH_MAX = 4096
};

struct account {
    struct busy_process process;
    pid_t parent;
    u64 start_ticks;
    u64 read_at;
    struct cpu_time own;    /* as last read */
    struct cpu_time reaped; /* likewise */
    struct cpu_time gained; /* by an outside parent in this reading, less what was seen before */
    bool lost_child;        /* in this reading */
};

static void add_time(struct cpu_time *sum, struct cpu_time more, struct cpu_time less)
{
    sum->all += more.all - less.all;
    sum->system += more.system - less.system;
}

/* The process's clock is exact, where the stat file counts hundredths of a second. */
static struct cpu_time own_time(pid_t pid, const struct proc_stat *stat)
{
    clockid_t clock;
    struct timespec exact;
    bool readable = clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &exact) == 0;
    return (struct cpu_time){(s64)(readable ? ns_of(exact) : proc_ticks_ns(stat->cpu_ticks)),
                             (s64)proc_ticks_ns(stat->system_ticks)};
}

static struct cpu_time reaped_time(const struct proc_stat *stat)
{
    return (struct cpu_time){(s64)proc_ticks_ns(stat->reaped_ticks),
                             (s64)proc_ticks_ns(stat->reaped_system_ticks)};
}

static void read_process(struct accounts *accounts, pid_t pid, const struct proc_stat *stat,
                         u64 now)
{
    struct cpu_time own = own_time(pid, stat), reaped = reaped_time(stat);
    struct map_slot *slot = map_put(&accounts->processes, (u64)pid);
    struct account *account = slot->pointer;
    if (!account) {
        slot->pointer = account = xcalloc(1, sizeof *account);
        *account = (struct account){.process.pid = pid, .start_ticks = stat->start_ticks};
        /* One that is older than the last reading has joined, and its past is not the target's. */
        if (!accounts->read_at ||
            proc_start_monotonic_ns(stat) + proc_ticks_ns(2) < accounts->read_at) {
            account->own = own;
            account->reaped = reaped;
        }
    }
    /* A pid that was reused: the old process is retired first. */
    if (account->start_ticks != stat->start_ticks)
        return;
    own.all = MAX(own.all, account->own.all);
    account->process.ns += own.all - account->own.all;
    add_time(&accounts->seen, own, account->own);
    add_time(&accounts->reaped, reaped, account->reaped);
    memcpy(account->process.comm, stat->comm, sizeof stat->comm);
    account->own = own;
    account->reaped = reaped;
    account->parent = stat->parent;
    account->read_at = now;
}

static void read_outside_parent(struct accounts *accounts, pid_t pid, u64 now)
{
    struct account *account = map_get(&accounts->outside_parents, (u64)pid);
    struct proc_stat stat;
    if ((account && account->read_at == now) || pid <= 0 || proc_stat(pid, &stat) < 0)
        return;
    struct cpu_time reaped = reaped_time(&stat);
    if (!account) {
        account = map_put(&accounts->outside_parents, (u64)pid)->pointer =
            xcalloc(1, sizeof *account);
        account->reaped = reaped;
    }
    *account = (struct account){
        .read_at = now,
        .reaped = reaped,
        .gained = {reaped.all - account->reaped.all, reaped.system - account->reaped.system},
    };
}

/* The time of a process that has gone shows next in its nearest living ancestor's total. */
static void expect_in_ancestor(struct accounts *accounts, const struct account *gone, u64 now)
{
    struct cpu_time seen = gone->own, none = {0};
    add_time(&seen, gone->reaped, none);
    for (unsigned depth = 0; depth < DEPTH_MAX; depth++) {
        struct account *parent = map_get(&accounts->processes, (u64)gone->parent);
        if (parent && parent->read_at == now) {
            add_time(&accounts->reaped, none, seen);
            return;
        }
        if (!parent)
            break;
        gone = parent;
    }
    struct account *outside = map_get(&accounts->outside_parents, (u64)gone->parent);
    if (outside && outside->read_at == now) {
        add_time(&outside->gained, none, seen);
        outside->lost_child = true;
    }
}

/* An outside parent has other children too, so its gain counts only if ours can have caused it. */
static void take_endings(struct accounts *accounts, u64 now)
{
    u64 cpus = (u64)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    u64 possible = (monotonic_ns() - accounts->read_at) * cpus + proc_ticks_ns(2);
    MAP_EACH(slot, &accounts->outside_parents)
    {
        const struct account *parent = slot->pointer;
        if (parent->read_at == now && parent->lost_child && parent->gained.all > 0 &&
            (u64)parent->gained.all <= possible)
            add_time(&accounts->endings, parent->gained, (struct cpu_time){0});
    }
}

static void rank(struct accounts *accounts, struct busy_process process)
{
    for (size_t i = 0; i < BUSIEST_KEPT; i++) {
        struct busy_process less = accounts->busiest[i];
        if (process.ns > less.ns) {
            accounts->busiest[i] = process;
            process = less;
        }
    }
}

/* Drops the accounts that were not read at `now`. */
static void retire(struct accounts *accounts, struct map *map, u64 now)
{
    struct map kept = {0};
    MAP_EACH(slot, map)
    {
        struct account *account = slot->pointer;
        if (account->read_at == now) {
            map_put(&kept, slot->key)->pointer = account;
        } else {
            rank(accounts, account->process);
            free(account);
        }
    }
    map_free(map);
    *map = kept;
}

bool accounts_read(struct accounts *accounts, const struct pids *pids)
{
    u64 now = monotonic_ns(), threads = 0;
    struct proc_stat stat;
    for (size_t i = 0; i < pids->count; i++) {
        if (proc_stat(pids->items[i], &stat) == 0) {
            read_process(accounts, pids->items[i], &stat, now);
            threads += stat.threads;
        }
    }
    MAP_EACH(slot, &accounts->processes)
    {
        const struct account *account = slot->pointer;
        if (!map_find(&accounts->processes, (u64)account->parent))
            read_outside_parent(accounts, account->parent, now);
    }
    MAP_EACH(slot, &accounts->processes)
    {
        const struct account *account = slot->pointer;
        /* One that only left the set takes its time with it. */
        if (account->read_at != now && !pid_exists(account->process.pid))
            expect_in_ancestor(accounts, account, now);
    }
    take_endings(accounts, now);
    retire(accounts, &accounts->processes, now);
    retire(accounts, &accounts->outside_parents, now);
    accounts->read_at = now;
    accounts->most_threads = MAX(accounts->most_threads, threads);
    return pids_all_exist(pids);
}

struct cpu_time accounts_total(const struct accounts *accounts)
{
    struct cpu_time total = accounts->seen, none = {0};
    add_time(&total, accounts->endings, none);
    if (!accounts->own_only && accounts->reaped.all > 0)
        add_time(&total, accounts->reaped, none);
    total.system = MIN(MAX(total.system, 0), total.all);
    return total;
}

void accounts_close(struct accounts *accounts)
{
    retire(accounts, &accounts->processes, 0);
    retire(accounts, &accounts->outside_parents, 0);
}
