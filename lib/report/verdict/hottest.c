/* Who used the most CPU time, for a recording that was given no target. */
#include <stdlib.h>

#include "base/text.h"
#include "os/containers.h"
#include "report/verdict/verdict.h"

static const struct map_slot *largest(const struct map *times)
{
    const struct map_slot *most = NULL;
    MAP_EACH(slot, times)
    {
        if (!most || slot->number > most->number)
            most = slot;
    }
    return most;
}

static double percent(const struct verdict *verdict, u64 ns)
{
    return 100 * (double)ns / (double)MAX(verdict->accounts.sampled_ns, 1);
}

static void add_container(const struct verdict *verdict, struct buf *out)
{
    struct map times = {0}; /* by the id's address, which is one for each id */
    MAP_EACH(slot, &verdict->accounts.sampled_by_pid)
    {
        map_put(&times, (uintptr_t)map_get(&verdict->containers, slot->key))->number +=
            slot->number;
    }
    /* Inside a container, it is the only one. */
    bool several = times.count > 1;
    map_remove(&times, 0);
    const struct map_slot *most = largest(&times);
    if (several && most) {
        const char *id = (const char *)(uintptr_t)most->key;
        char *label = container_label(id, verdict_container_name(verdict, id));
        buf_puts(out, "container ");
        text_clean(out, label);
        buf_printf(out, " with %.0f%%, and ", percent(verdict, most->number));
        free(label);
    }
    map_free(&times);
}

void verdict_add_hottest(const struct verdict *verdict, struct buf *out)
{
    const struct map_slot *most = largest(&verdict->accounts.sampled_by_pid);
    if (!most || !verdict_fact(verdict, "no-target"))
        return;
    const struct process_total *total = verdict->processes;
    while (total + 1 < verdict->processes + verdict->process_count &&
           (u64)total->process->pid != most->key)
        total++;
    buf_puts(out, "hottest: ");
    add_container(verdict, out);
    buf_puts(out, "process ");
    text_clean(out, total->process->comm);
    buf_printf(out, " (%d) with %.0f%% of the CPU time\n", total->process->pid,
               percent(verdict, most->number));
}
