#include "space.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cost.h"

enum {
    /* Pauses between readings of the mappings, as multiples of what one costs. */
    PAUSE_USUAL = 400,
    PAUSE_RESIZED = 25,
};

static bool was_written(const struct proc_maps *old, const struct proc_mapping *mapping)
{
    const struct proc_mapping *was = proc_maps_find(old, mapping->start);
    return was && was->prot & PROT_EXEC && was->end >= mapping->end &&
           was->inode == mapping->inode && was->major == mapping->major &&
           was->minor == mapping->minor &&
           (!was->inode || was->start - was->offset == mapping->start - mapping->offset);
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
    space->memory = proc_open(tid, "mem", O_RDONLY);
    int status = space->memory < 0 ? space->memory : read_mappings(space, output, tid, time);
    if (status < 0)
        space_close(space);
    return status;
}

void space_close(struct space *space)
{
    if (space->memory >= 0)
        close(space->memory);
    proc_maps_free(&space->maps);
    *space = (struct space){.pid = space->pid, .memory = -1};
}

/* The descriptor stays with the old address space, where a read gives nothing and not an error. */
bool space_is_current(const struct space *space)
{
    char byte;
    return space->memory >= 0 && pread(space->memory, &byte, 1, 0) != 0;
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
    bool same = path ? strcmp(path, mapping->path) == 0 : errno != ENOENT;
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
    size_t size = stack ? MIN(stack->end - sp, SPACE_SNAPSHOT_MAX) : 0;
    shot->stack.size = 0;
    ssize_t got = pread(space->memory, buf_extend(&shot->stack, size), size, (off_t)sp);
    shot->stack.size = (size_t)MAX(got, 0);
}

void space_list_chain(const struct space *space, struct shot *shot)
{
    const u64 *regs = shot->state.regs;
    u64 sp = regs[UNWIND_REG_SP];
    const struct proc_mapping *stack = proc_maps_find(&space->maps, sp);
    size_t word = shot->state.is_32_bit ? 4 : 8;
    shot->chain.size = 0;
    buf_u64(&shot->chain, PERF_CONTEXT_USER);
    buf_u64(&shot->chain, regs[UNWIND_REG_PC]);

    u64 floor = sp;
    u64 fp = regs[UNWIND_REG_FP];
    for (size_t depth = 0; stack && depth < SPACE_CHAIN_MAX; depth++) {
        u8 record[16];
        u64 pc = 0;
        if (fp < floor || fp % word || fp > stack->end - 2 * word)
            break;
        if (fp - sp + 2 * word <= shot->stack.size)
            memcpy(record, shot->stack.data + (fp - sp), 2 * word);
        else if (pread(space->memory, record, 2 * word, (off_t)fp) != (ssize_t)(2 * word))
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
