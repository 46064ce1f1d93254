#include "runtime/merge/lineage.h"

#include <stdlib.h>
#include <unistd.h>

#include "runtime/names/files.h"

struct member {
    u32 parent; /* 1 + its number, or 0 */
    u64 forked_at;
    u64 ended_at;
    s32 pid;
    u32 mark;
    u64 horizon;
};

static struct member *member_of(struct lineage *lineage, u32 process)
{
    struct map_slot *slot = map_put(&lineage->processes, process);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct member));
    return slot->pointer;
}

void lineage_fork(struct lineage *lineage, u32 child, u32 parent, u64 time)
{
    struct member *member = member_of(lineage, child);
    member->parent = parent + 1;
    member->forked_at = time;
}

void lineage_end(struct lineage *lineage, const struct journal_record *entry, u64 time)
{
    struct member *member = member_of(lineage, entry->process);
    member->ended_at = time;
    member->pid = entry->pid;
    member->mark = entry->mark;
}

void lineage_hold(struct lineage *lineage, u32 process)
{
    member_of(lineage, process)->ended_at = UINT64_MAX;
}

/* A child sees its parent's code as it was at the fork. */
static void need(struct lineage *lineage, struct member *member, u64 horizon)
{
    while (member && horizon < member->horizon) {
        member->horizon = horizon;
        horizon = MIN(horizon, member->forked_at);
        member = member->parent ? map_get(&lineage->processes, member->parent - 1) : NULL;
    }
}

/* An exec keeps the pid and the mark, and with them the file. */
static void remove_own_names(const struct member *member, const char *store)
{
    struct proc_stat stat;
    if (!member->mark ||
        (proc_stat(member->pid, &stat) == 0 && names_process_mark(&stat) == member->mark))
        return;
    char *path = names_code_path(store, member->pid, member->mark);
    unlink(path);
    free(path);
}

void lineage_prune(struct lineage *lineage, u64 horizon, const char *store)
{
    MAP_EACH(slot, &lineage->processes)
    {
        struct member *member = slot->pointer;
        member->horizon = UINT64_MAX;
    }
    MAP_EACH(slot, &lineage->processes)
    {
        struct member *member = slot->pointer;
        if (member->ended_at >= horizon)
            need(lineage, member, horizon);
    }
    struct map kept = {0};
    MAP_EACH(slot, &lineage->processes)
    {
        struct member *member = slot->pointer;
        if (member->horizon != UINT64_MAX) {
            map_put(&kept, slot->key)->pointer = member;
            continue;
        }
        remove_own_names(member, store);
        free(member);
    }
    map_free(&lineage->processes);
    lineage->processes = kept;
}

u64 lineage_horizon(const struct lineage *lineage, u32 process)
{
    const struct member *member = map_get(&lineage->processes, process);
    return member ? member->horizon : UINT64_MAX;
}

void lineage_free(struct lineage *lineage)
{
    MAP_EACH(slot, &lineage->processes)
    free(slot->pointer);
    map_free(&lineage->processes);
}
