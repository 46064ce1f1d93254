#include "record/ptrace/space.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/gate.h"
#include "record/ptrace/cost.h"

enum {
    /* Pauses between readings of the mappings, as multiples of what one costs. */
    PAUSE_USUAL = 400,
    PAUSE_RESIZED = 25,
    SWITCHES_MAX = 4,
    FRESH_SECONDS = 60,
    FRESH_CHECKS_MAX = 4,
};

static bool was_written(const struct proc_maps *old, const struct proc_mapping *mapping)
{
    const struct proc_mapping *was = proc_maps_find(old, mapping->start);
    return was && was->prot & PROT_EXEC && was->end >= mapping->end &&
           was->inode == mapping->inode && was->major == mapping->major &&
           was->minor == mapping->minor &&
           (!was->inode || was->start - was->offset == mapping->start - mapping->offset);
}

/* When the file at a mapping's path last changed, on the wall clock; 0 if that is not known. */
static u64 stamp_of(struct space *space, const struct proc_mapping *mapping)
{
    struct stat info;
    if (!mapping->inode || mapping->shared)
        return 0;
    int handle = gate_resolve(space->gate, mapping->path);
    if (handle < 0)
        return 0;
    u64 stamp = fstat(handle, &info) == 0 ? ns_of(info.st_ctim) : 0;
    close(handle);
    return stamp;
}

static int read_mappings(struct space *space, struct output *output, pid_t tid, u64 time)
{
    struct proc_maps maps = {0};
    u64 began = own_cpu_ns();
    int status = proc_maps(tid, &maps);
    /* These may be the next program's already. */
    if (status == 0 && (!maps.count || (space->maps.count && !space_is_current(space))))
        status = -ESRCH;
    if (status < 0) {
        proc_maps_free(&maps);
        return status;
    }
    for (const struct proc_mapping *item = maps.items; item < maps.items + maps.count; item++) {
        if (item->prot & PROT_EXEC && !was_written(&space->maps, item)) {
            output_mapping(output, space->pid, item, time);
            space->changed_at = time;
            map_put(&space->stamps, item->start)->number = stamp_of(space, item);
        }
    }
    proc_maps_free(&space->maps);
    space->maps = maps;
    space->read_cost = own_cpu_ns() - began;
    space->read_at = monotonic_ns();
    return 0;
}

int space_open(struct space *space, struct output *output, pid_t tid, u64 time)
{
    space_close(space);
    space->memory = gate_memory_open(tid);
    space->gate = gate_open(tid);
    int status = space->memory < 0 ? space->memory : read_mappings(space, output, tid, time);
    if (status < 0)
        space_close(space);
    return status;
}

void space_close(struct space *space)
{
    if (space->memory >= 0)
        close(space->memory);
    gate_close(space->gate);
    map_free(&space->stamps);
    proc_maps_free(&space->maps);
    *space = (struct space){.pid = space->pid, .memory = -1};
}

bool space_is_current(const struct space *space)
{
    return space->memory >= 0 && !gate_memory_is_gone(space->memory);
}

void space_poll(struct space *space, struct output *output, pid_t tid, u64 size)
{
    u64 now = monotonic_ns();
    if (now - space->read_at <
        space->read_cost * (size == space->size ? PAUSE_USUAL : PAUSE_RESIZED))
        return;
    space->size = size;
    read_mappings(space, output, tid, now);
}

/* A library can be replaced by another at the same address between two readings. */
static bool is_same_file(pid_t tid, const struct proc_mapping *mapping)
{
    char name[64];
    snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    char *path = proc_link(tid, name);
    /* gVisor has no such folder. */
    bool same = path ? strcmp(path, mapping->path) == 0
                     : errno != ENOENT || access("/proc/self/map_files", F_OK) < 0;
    free(path);
    return same;
}

static bool knows_place(const struct space *space, pid_t tid, const struct machine_state *state)
{
    const struct proc_mapping *code = proc_maps_find(&space->maps, state->regs[UNWIND_REG_PC]);
    const struct proc_mapping *stack = proc_maps_find(&space->maps, state->regs[UNWIND_REG_SP]);
    return stack && stack->prot & PROT_WRITE && code && code->prot & PROT_EXEC &&
           (!code->inode || code->shared || is_same_file(tid, code));
}

void space_copy_stack(struct space *space, struct output *output, pid_t tid, struct shot *shot)
{
    if (!knows_place(space, tid, &shot->state))
        read_mappings(space, output, tid, monotonic_ns());
    u64 sp = shot->state.regs[UNWIND_REG_SP];
    const struct proc_mapping *stack = proc_maps_find(&space->maps, sp);
    size_t size = stack ? MIN(stack->end - sp, output->snapshot_size) : 0;
    shot->stack.size = 0;
    u8 *copy = buf_extend(&shot->stack, size);
    shot->stack.size = gate_memory_read(space->memory, sp, copy, size);
    shot->script.size = 0;
    if (!output->scripts)
        return;
    struct script_thread thread = {space->pid, tid, space->memory, shot->state.tls,
                                   stack ? stack->end : 0};
    struct bytes script = script_copier_take(output->scripts, &thread);
    buf_add(&shot->script, script.data, script.size);
}

/* The leaf's file is checked every time, and so are files that were written lately. The rest take
 * turns. */
void space_check_files(struct space *space, struct output *output, pid_t tid, u64 pc)
{
    u64 fresh_since = clock_ns(CLOCK_REALTIME) - FRESH_SECONDS * NS_PER_SECOND;
    size_t count = space->maps.count, first = space->turn + 1, fresh = 0;
    bool has_turn = true, changed = false;
    for (size_t i = 0; i < count; i++) {
        struct proc_mapping *item = &space->maps.items[(first + i) % count];
        const struct map_slot *slot =
            item->prot & PROT_EXEC ? map_find(&space->stamps, item->start) : NULL;
        if (!slot || !slot->number)
            continue;
        if (has_turn)
            space->turn = (first + i) % count;
        if (has_turn || (pc >= item->start && pc < item->end) ||
            (slot->number > fresh_since && fresh++ < FRESH_CHECKS_MAX)) {
            u64 stamp = stamp_of(space, item);
            if (stamp && stamp != slot->number) {
                item->prot = 0; /* so that it counts as new */
                changed = true;
            }
        }
        has_turn = false;
    }
    if (changed)
        read_mappings(space, output, tid, monotonic_ns());
}

void space_list_chain(const struct space *space, struct shot *shot)
{
    const u64 *regs = shot->state.regs;
    u64 sp = regs[UNWIND_REG_SP];
    size_t word = shot->state.is_32_bit ? 4 : 8;
    shot->chain.size = 0;
    buf_u64(&shot->chain, PERF_CONTEXT_USER);
    buf_u64(&shot->chain, regs[UNWIND_REG_PC]);

    u64 floor = sp;
    u64 fp = regs[UNWIND_REG_FP];
    for (size_t depth = 0, switches = 0; depth < SPACE_CHAIN_MAX; depth++) {
        u8 record[16];
        u64 pc = 0;
        /* A runtime may call from one stack onto another. */
        const struct proc_mapping *home = proc_maps_find(&space->maps, fp);
        if (fp % word || !home || home->inode || (fp < floor && switches++ >= SWITCHES_MAX))
            break;
        if (fp >= sp && fp - sp + 2 * word <= shot->stack.size)
            memcpy(record, shot->stack.data + (fp - sp), 2 * word);
        else if (!gate_memory_read_all(space->memory, fp, record, 2 * word))
            break;
        floor = fp + 2 * word;
        fp = 0;
        memcpy(&fp, record, word);
        memcpy(&pc, record + word, word);
        if (!pc || pc >= PERF_CONTEXT_MAX)
            break;
        buf_u64(&shot->chain, pc);
    }
}
