#include "os/members.h"

#include "os/kernel.h"
#include "os/named.h"

enum side {
    SIDE_UNKNOWN,
    SIDE_OUTSIDE,
    SIDE_TARGET,
    SIDE_COLLECTOR,
};

enum {
    SIDE_MASK = 0xff,
    DEPARTED = 0x100,
    UNJUDGED = 0x200, /* it has executed a program, whose name may be wanted */
    DEPTH_MAX = 4096, /* pids that were reused during a scan could form a loop */
    REST_PER_SCAN = 200,
};

#define SCAN_INTERVAL (250 * NS_PER_MS)
#define BIRTH_LENGTH (100 * NS_PER_MS) /* a process has its pid before /proc lists it */

static enum side known_side(const struct map *sides, pid_t pid)
{
    const struct map_slot *slot = map_find(sides, (u64)pid);
    return slot ? (enum side)(slot->number & SIDE_MASK) : SIDE_UNKNOWN;
}

/* The kernel tells of an exec before the new command line can be read. */
static void judge(struct members *members, pid_t pid)
{
    struct map_slot *slot = map_find(&members->sides, (u64)pid);
    if (!slot || !(slot->number & UNJUDGED))
        return;
    enum match match = named_match(members->target->named, pid);
    if (match != MATCH_UNKNOWN)
        slot->number = match == MATCH_YES ? SIDE_TARGET : SIDE_OUTSIDE;
}

/* A process takes the side of its nearest ancestor that has one, and so do those between. */
static enum side find_side(struct members *members, pid_t pid)
{
    const struct target *target = members->target;
    struct pids line = {0};
    struct proc_stat stat;
    judge(members, pid);
    enum side side = known_side(&members->sides, pid);
    while (!side && line.count < DEPTH_MAX) {
        pids_add(&line, pid);
        if (target_is_collector(pid))
            side = SIDE_COLLECTOR;
        else if (proc_stat(pid, &stat) < 0)
            break;
        else
            side = stat.parent ? known_side(&members->sides, pid = stat.parent) : SIDE_OUTSIDE;
    }
    if (side == SIDE_TARGET && line.count && !target_follows_children(target))
        side = SIDE_OUTSIDE;
    for (size_t i = 0; i < line.count && side; i++)
        map_put(&members->sides, (u64)line.items[i])->number = side;
    pids_free(&line);
    return side;
}

/* One that has gone is known for one more scan, since its last records may still be on their way.
 */
static void forget_departed(struct members *members, const struct pids *present)
{
    struct map kept = {0};
    MAP_EACH(slot, &members->sides)
    {
        if (slot->number && !(slot->number & DEPARTED))
            map_put(&kept, slot->key)->number = slot->number | DEPARTED;
    }
    for (size_t i = 0; i < present->count; i++) {
        struct map_slot *slot = map_find(&kept, (u64)present->items[i]);
        if (slot)
            slot->number &= ~(u64)DEPARTED;
    }
    map_free(&members->sides);
    members->sides = kept;
}

/* Without a birth or a death, a process can still move to a cgroup or take a name. */
static bool is_unchanged(struct members *members)
{
    enum target_kind kind = members->target->kind;
    long last_pid = kind == TARGET_PIDS || kind == TARGET_ALL ? kernel_sysctl("ns_last_pid", 0) : 0;
    u64 now = monotonic_ns();
    if (!last_pid || last_pid != members->last_pid) {
        members->last_pid = last_pid;
        members->last_birth = now;
    }
    if (members->listed > members->last_birth + BIRTH_LENGTH && pids_all_exist(&members->pids) &&
        pids_all_exist(&members->collector))
        return true;
    members->listed = now;
    return false;
}

void members_scan(struct members *members)
{
    if (is_unchanged(members))
        return;
    const struct target *target = members->target;
    struct pids present = {0}, named = {0};
    if (target->kind == TARGET_CGROUP)
        target_cgroup_pids(target, &present);
    else
        proc_all(&present);
    pids_sort(&present);
    forget_departed(members, &present);
    if (target_is_tree(target))
        target_list(target, &named);
    for (size_t i = 0; i < named.count; i++)
        map_put(&members->sides, (u64)named.items[i])->number = SIDE_TARGET;

    members->pids.count = members->collector.count = 0;
    for (size_t i = 0; i < present.count; i++) {
        enum side side = find_side(members, present.items[i]);
        if (target_is_tree(target) ? side == SIDE_TARGET : side != SIDE_COLLECTOR)
            pids_add(&members->pids, present.items[i]);
        else if (!target_is_tree(target))
            pids_add(&members->collector, present.items[i]);
    }
    pids_free(&present);
    pids_free(&named);
}

bool members_scan_when_due(struct members *members)
{
    if (monotonic_ns() < members->next_scan)
        return false;
    u64 before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    members_scan(members);
    u64 rest = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before) * REST_PER_SCAN;
    members->next_scan = monotonic_ns() + MAX(rest, SCAN_INTERVAL);
    return true;
}

bool members_has(struct members *members, pid_t pid)
{
    return find_side(members, pid) == SIDE_TARGET;
}

void members_fork(struct members *members, pid_t parent, pid_t child)
{
    enum side side = parent > 0 ? find_side(members, parent) : SIDE_OUTSIDE;
    /* A child has its parent's name, until it executes. */
    if (side == SIDE_TARGET && members->target->no_children && !members->target->named)
        side = SIDE_OUTSIDE;
    if (!pids_has(&members->target->pids, child))
        map_put(&members->sides, (u64)child)->number = side;
}

void members_exec(struct members *members, pid_t pid, const char *comm)
{
    const struct target *target = members->target;
    enum side side = target->named ? find_side(members, pid) : SIDE_COLLECTOR;
    if (side == SIDE_COLLECTOR || (side == SIDE_TARGET && !target->no_children))
        return;
    map_put(&members->sides, (u64)pid)->number =
        named_has_comm(target->named, comm) && named_match(target->named, pid) != MATCH_NO
            ? SIDE_TARGET
            : SIDE_OUTSIDE | UNJUDGED;
}

void members_free(struct members *members)
{
    pids_free(&members->pids);
    pids_free(&members->collector);
    map_free(&members->sides);
}
