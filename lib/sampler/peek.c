#include "sampler/peek.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "target/options.h"
#include "unwind/blocked.h"

#define MAPS_LIFE NS_PER_SECOND

struct peeker {
    u64 regs[64]; /* a recorder may ask for more than we know */
    u8 stack[RECORDER_SNAPSHOT_MAX];
    struct blocked_files files;
    struct map maps; /* by pid */
    u64 maps_until;
};

struct peeker *peeker_new(void)
{
    return xcalloc(1, sizeof(struct peeker));
}

static void forget_maps(struct peeker *peeker)
{
    MAP_EACH(slot, &peeker->maps)
    {
        proc_maps_free(slot->pointer);
        free(slot->pointer);
    }
    map_free(&peeker->maps);
}

void peeker_free(struct peeker *peeker)
{
    if (!peeker)
        return;
    forget_maps(peeker);
    blocked_files_free(&peeker->files);
    free(peeker);
}

static const struct proc_maps *maps_of(struct peeker *peeker, pid_t pid, u64 sp)
{
    u64 now = monotonic_ns();
    if (now >= peeker->maps_until) {
        forget_maps(peeker);
        peeker->maps_until = now + MAPS_LIFE;
    }
    struct map_slot *slot = map_put(&peeker->maps, (u64)pid);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct proc_maps));
    if (!proc_maps_find(slot->pointer, sp))
        proc_maps(pid, slot->pointer);
    return slot->pointer;
}

/* /proc/PID/mem reads on through a guard page, into the next thread's stack. */
static struct bytes read_stack(struct peeker *peeker, const struct proc_maps *maps, int memory,
                               u64 sp)
{
    const struct proc_mapping *mapping = proc_maps_find(maps, sp);
    size_t size = mapping ? MIN(mapping->end - sp, sizeof peeker->stack) : 0;
    ssize_t got = pread(memory, peeker->stack, size, (off_t)sp);
    return (struct bytes){peeker->stack, (size_t)MAX(got, 0)};
}

struct bytes peek_stack(struct peeker *peeker, pid_t pid, pid_t tid, u64 sp)
{
    int memory = proc_open(tid, "mem", O_RDONLY);
    if (memory < 0)
        return (struct bytes){0};
    struct bytes stack = read_stack(peeker, maps_of(peeker, pid, sp), memory, sp);
    close(memory);
    return stack;
}

int peek_thread(struct peeker *peeker, pid_t pid, pid_t tid, struct sample *sample)
{
    int status = blocked_registers(tid, peeker->regs);
    int memory = status < 0 ? status : proc_open(tid, "mem", O_RDONLY);
    if (memory < 0)
        return memory;
    u64 sp = peeker->regs[UNWIND_REG_SP];
    const struct proc_maps *maps = maps_of(peeker, pid, sp);
    struct bytes stack = read_stack(peeker, maps, memory, sp);
    struct blocked_thread thread = {
        &peeker->files, tid, memory, maps, {sp, stack.data, stack.size}};
    blocked_find_frame(&thread, peeker->regs);
    close(memory);
    *sample = (struct sample){
        .misc = PERF_RECORD_MISC_USER,
        .who = {.pid = pid, .tid = tid},
        .ip = peeker->regs[UNWIND_REG_PC],
        .regs_abi = PERF_SAMPLE_REGS_ABI_64,
        .regs = peeker->regs,
        .stack = stack,
    };
    return 0;
}
