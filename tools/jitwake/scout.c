#include "scout.h"

#include <stdlib.h>
#include <unistd.h>

#include "jitproc/inspect.h"
#include "procfs/cgroup.h"

#define LOOK_DELAY_MAX (30 * NS_PER_SECOND)
/* A JVM with -Xrs never takes signals, and is reached through its socket. */
#define STARTING_MAX (5 * NS_PER_SECOND)

struct sighting {
    u64 round; /* the last that listed it */
    bool member;
    bool reported;
    struct proc_stat stat; /* as of the last look at its mappings */
    u64 first_look;
    u64 next_look;
};

static bool is_member(const struct scout *scout, pid_t pid, const struct proc_stat *stat)
{
    if (stat->kernel_thread || pid == getpid())
        return false;
    if (scout->target->kind != TARGET_PIDS)
        return true;
    /* Recorders follow only the children that are born while they run. */
    if (scout->rounds == 1)
        return pids_has(&scout->target->pids, pid);
    const struct sighting *parent = map_get(&scout->known, (u32)stat->parent);
    return parent && parent->member;
}

/* Any process may yet load a runtime or exec one, but the longer it has not, the less likely. */
static bool is_ready_runtime(struct sighting *sighting, pid_t pid, u64 now)
{
    struct proc_stat stat;
    if (proc_stat(pid, &stat) < 0)
        return false;
    if (strcmp(stat.comm, sighting->stat.comm) != 0 ||
        stat.start_ticks != sighting->stat.start_ticks) {
        sighting->first_look = now;
        sighting->reported = false;
    } else if (sighting->reported || now < sighting->next_look) {
        return false;
    }
    sighting->stat = stat;
    sighting->next_look = now + MIN((now - sighting->first_look) / 2, LOOK_DELAY_MAX);
    struct jit_process process;
    bool is_runtime = jit_inspect(pid, &process) == 0 && process.runtime;
    sighting->reported =
        is_runtime &&
        (!process.starting || process.obstacle ||
         (process.runtime == JIT_JAVA && now > proc_start_monotonic_ns(&stat) + STARTING_MAX));
    jit_process_free(&process);
    return sighting->reported;
}

static void forget_the_gone(struct scout *scout)
{
    struct pids gone = {0};
    MAP_EACH(slot, &scout->known)
    {
        if (((struct sighting *)slot->pointer)->round != scout->rounds)
            pids_add(&gone, (pid_t)slot->key);
    }
    for (size_t i = 0; i < gone.count; i++) {
        free(map_get(&scout->known, (u32)gone.items[i]));
        map_remove(&scout->known, (u32)gone.items[i]);
    }
    pids_free(&gone);
}

void scout_look(struct scout *scout, struct pids *found)
{
    struct pids all = {0};
    u64 now = monotonic_ns();
    scout->rounds++;
    if (scout->target->kind == TARGET_CGROUP)
        cgroup_pids(scout->target->cgroup, &all);
    else
        proc_all(&all);
    for (size_t i = 0; i < all.count; i++) {
        pid_t pid = all.items[i];
        struct sighting *sighting = map_get(&scout->known, (u32)pid);
        if (!sighting) {
            struct proc_stat stat = {0};
            bool is_bystander = scout->rounds == 1 && scout->target->kind == TARGET_PIDS &&
                                !pids_has(&scout->target->pids, pid);
            sighting = xcalloc(1, sizeof *sighting);
            sighting->member =
                !is_bystander && proc_stat(pid, &stat) == 0 && is_member(scout, pid, &stat);
            map_put(&scout->known, (u32)pid)->pointer = sighting;
        }
        sighting->round = scout->rounds;
        if (sighting->member && is_ready_runtime(sighting, pid, now))
            pids_add(found, pid);
    }
    pids_free(&all);
    forget_the_gone(scout);
}

void scout_free(struct scout *scout)
{
    MAP_EACH(slot, &scout->known)
    free(slot->pointer);
    map_free(&scout->known);
}
