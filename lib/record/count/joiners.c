/* Counts what comes and goes: containers, or the processes of a name. Each has a table of its own,
 * from when it is found until it has gone. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "os/containers.h"
#include "record/count/pmustat.h"

enum {
    REST_PER_SEARCH = 100
};

#define SEARCH_INTERVAL (100 * NS_PER_MS)

struct pmustat_joiner {
    struct target target;
    struct pmustat_table table;
    bool named;
    bool gone;
};

static bool is_known(const struct pmustat_joiners *joiners, const char *folder, pid_t pid)
{
    for (size_t i = 0; i < joiners->count; i++) {
        const struct pmustat_joiner *known = &joiners->items[i];
        if (!known->gone && (folder ? strcmp(known->target.cgroup, folder) == 0
                                    : pids_has(&known->target.pids, pid)))
            return true;
    }
    return false;
}

/* One that has just ended is no failure. One that is refused later is told of, and keeps its place
 * so that this happens once. */
static int join(struct pmustat_joiners *joiners, struct target target, u64 used_before,
                struct error *err)
{
    struct pmustat_joiner joiner = {.target = target,
                                    .table = {.columns = joiners->shared->columns,
                                              .column_count = joiners->shared->column_count}};
    if (target_resolve(&joiner.target, NULL) < 0) {
        target_free(&joiner.target);
        return 0;
    }
    int status = pmustat_add(&joiner.table, &joiner.target, PMUSTAT_ONE_ROW, err);
    if (status == 0 && !joiner.table.counter_count && !joiners->shared->counter_count)
        status = fail(err, EACCES, "no process of '%s' may be counted",
                      target.cgroup ? joiner.target.cgroup : "that name");
    if (status < 0 && target_gone(&joiner.target))
        status = 0;
    if (status < 0 && joiners->begun)
        msg_warn("%s", err->text);
    if (joiners->begun)
        pmustat_credit_clocks(&joiner.table, used_before);
    GROW(joiners->items, joiners->capacity, joiners->count + 1);
    joiners->items[joiners->count++] = joiner;
    return joiners->begun ? 0 : status;
}

/* A container's time before we found it, as its cgroup has counted it. */
static u64 container_time(const char *folder)
{
    struct pids pids = {0};
    struct cgroup_place place = {0};
    u64 all = 0, system;
    if (!cgroup_cpu_time(folder, true, &all, &system)) {
        cgroup_pids(folder, &pids);
        if (pids.count && cgroup_place_of(pids.items[0], "cpuacct", &place) &&
            strcmp(path_leaf(place.folder), path_leaf(folder)) == 0)
            cgroup_cpu_time(place.folder, place.unified, &all, &system);
    }
    free(place.folder);
    pids_free(&pids);
    return all;
}

static int find_containers(struct pmustat_joiners *joiners, struct error *err)
{
    struct containers all = {0};
    int status = 0;
    if (!joiners->target->cgroup)
        containers_list(&all, NULL);
    for (const struct target *group = joiners->target; group && group->cgroup; group = group->next)
        containers_add(&all, group->cgroup);
    for (const struct container *one = all.items; status == 0 && one < all.items + all.count;
         one++) {
        if (is_known(joiners, one->folder, 0))
            continue;
        /* More than it can have used since the last search belongs to an earlier life. */
        u64 used = container_time(one->folder);
        u64 possible = (monotonic_ns() - joiners->searched_at) * (u64)sysconf(_SC_NPROCESSORS_ONLN);
        status = join(joiners,
                      (struct target){TARGET_CGROUP, .container = xstrdup(one->id),
                                      .cgroup = xstrdup(one->folder)},
                      used <= possible ? used : 0, err);
    }
    containers_free(&all);
    return status;
}

/* A process that descends from another of the name is counted with that one. */
static bool has_ancestor_in(const struct pids *pids, pid_t pid)
{
    struct proc_stat stat;
    return proc_stat(pid, &stat) == 0 && proc_nearest_in(pids, stat.parent);
}

static int find_processes(struct pmustat_joiners *joiners, struct error *err)
{
    struct pids named = {0};
    struct proc_stat stat;
    int status = 0;
    target_list(joiners->target, &named);
    for (size_t i = 0; i < named.count && status == 0; i++) {
        pid_t pid = named.items[i];
        bool apart = joiners->target->no_children && !joiners->begun;
        if (is_known(joiners, NULL, pid) || (!apart && has_ancestor_in(&named, pid)) ||
            proc_stat(pid, &stat) < 0)
            continue;
        struct target target = {TARGET_PIDS, .no_children = joiners->target->no_children};
        pids_add(&target.pids, pid);
        bool is_new = proc_start_monotonic_ns(&stat) + proc_ticks_ns(1) >= joiners->searched_at;
        status = join(joiners, target, is_new ? proc_ticks_ns(stat.cpu_ticks) : 0, err);
    }
    pids_free(&named);
    return status;
}

/* A container that is still being set up has no name yet. */
static void name(struct pmustat_joiner *joiner)
{
    struct container container = {.folder = joiner->target.cgroup};
    if (joiner->named || !joiner->target.container || !joiner->table.row_count)
        return;
    snprintf(container.id, sizeof container.id, "%s", joiner->target.container);
    char *found = container_name(&container);
    free(joiner->table.rows[0].target);
    joiner->table.rows[0].target = container_label(container.id, found);
    joiner->named = found;
    free(found);
}

int pmustat_joiners_search(struct pmustat_joiners *joiners, struct error *err)
{
    u64 now = monotonic_ns(), before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (now < joiners->next_search)
        return 0;
    size_t known = joiners->count;
    int status = (joiners->of_containers ? find_containers : find_processes)(joiners, err);
    u64 cost = known == joiners->count ? clock_ns(CLOCK_THREAD_CPUTIME_ID) - before : 0;
    for (size_t i = 0; i < joiners->count; i++)
        name(&joiners->items[i]);
    joiners->begun = true;
    joiners->searched_at = now;
    joiners->next_search = monotonic_ns() + MAX(SEARCH_INTERVAL, cost * REST_PER_SEARCH);
    return status;
}

static void leave(struct pmustat_joiner *joiner)
{
    pmustat_close_counters(&joiner->table);
    target_free(&joiner->target);
}

void pmustat_joiners_read(struct pmustat_joiners *joiners)
{
    size_t kept = 0;
    for (size_t i = 0; i < joiners->count; i++) {
        struct pmustat_joiner *joiner = &joiners->items[i];
        if (joiner->gone) {
            leave(joiner);
            continue;
        }
        joiner->gone = target_gone(&joiner->target);
        pmustat_read(&joiner->table);
        joiners->items[kept++] = *joiner;
    }
    joiners->count = kept;
}

void pmustat_joiners_print(struct pmustat_joiners *joiners, struct timespec now)
{
    for (size_t i = 0; i < joiners->count; i++)
        pmustat_print_rows(&joiners->items[i].table, now);
}

void pmustat_joiners_free(struct pmustat_joiners *joiners)
{
    while (joiners->count)
        leave(&joiners->items[--joiners->count]);
    free(joiners->items);
}
