#include "runtime/wake/discovery.h"

#include <stdlib.h>

#include "runtime/wake/waker.h"

#define LOOK_DELAY_MAX (30 * NS_PER_SECOND)

struct sighting {
    u64 round; /* the last that listed it */
    bool reported;
    struct proc_stat stat; /* as of the last look at its mappings */
    u64 first_look;
    u64 next_look;
};

static bool has_started(const struct jit_process *process, u64 now)
{
    const struct runtime_waker *waker = process->runtime->waker;
    return !process->starting || (process->obstacle && !process->can_stream) ||
           (waker && waker->starting_max &&
            now > proc_start_monotonic_ns(&process->stat) + waker->starting_max);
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
    sighting->reported = is_runtime && has_started(&process, now);
    jit_process_free(&process);
    return sighting->reported;
}

static void forget_the_gone(struct discovery *discovery)
{
    struct pids gone = {0};
    MAP_EACH(slot, &discovery->known)
    {
        if (((struct sighting *)slot->pointer)->round != discovery->rounds)
            pids_add(&gone, (pid_t)slot->key);
    }
    for (size_t i = 0; i < gone.count; i++) {
        free(map_get(&discovery->known, (u32)gone.items[i]));
        map_remove(&discovery->known, (u32)gone.items[i]);
    }
    pids_free(&gone);
}

void discovery_look(struct discovery *discovery, struct pids *found)
{
    const struct pids *pids = &discovery->members.pids;
    u64 now = monotonic_ns();
    discovery->rounds++;
    discovery->members.target = discovery->target;
    members_scan(&discovery->members);
    for (size_t i = 0; i < pids->count; i++) {
        struct map_slot *slot = map_put(&discovery->known, (u32)pids->items[i]);
        if (!slot->pointer)
            slot->pointer = xcalloc(1, sizeof(struct sighting));
        struct sighting *sighting = slot->pointer;
        sighting->round = discovery->rounds;
        if (!sighting->stat.kernel_thread && is_ready_runtime(sighting, pids->items[i], now))
            pids_add(found, pids->items[i]);
    }
    forget_the_gone(discovery);
}

void discovery_free(struct discovery *discovery)
{
    MAP_EACH(slot, &discovery->known)
    free(slot->pointer);
    map_free(&discovery->known);
    members_free(&discovery->members);
}
