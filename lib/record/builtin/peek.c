#include "record/builtin/peek.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "os/gate.h"
#include "record/options.h"
#include "runtime/script/copier.h"
#include "symbols/unwind/blocked.h"

#define MAPS_LIFE NS_PER_SECOND

struct peeker {
    u64 regs[64]; /* a recorder may ask for more than we know */
    u8 stack[RECORDER_SNAPSHOT_MAX];
    struct blocked_files files;
    struct map maps; /* by pid */
    u64 maps_until;
    struct script_copier *copier;
};

struct peeker *peeker_new(void)
{
    struct peeker *peeker = xcalloc(1, sizeof *peeker);
    peeker->copier = script_copier_new();
    return peeker;
}

static void forget_maps(struct peeker *peeker)
{
    MAP_EACH(slot, &peeker->maps)
    {
        script_copier_forget(peeker->copier, (pid_t)slot->key);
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
    script_copier_free(peeker->copier);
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
    return (struct bytes){peeker->stack, gate_memory_read(memory, sp, peeker->stack, size)};
}

static struct bytes read_script(struct peeker *peeker, const struct proc_maps *maps,
                                struct script_thread thread, u64 sp)
{
    const struct proc_mapping *mapping = proc_maps_find(maps, sp);
    thread.stack_end = mapping ? mapping->end : 0;
    return script_copier_take(peeker->copier, &thread);
}

struct peeked peek_stack(struct peeker *peeker, pid_t pid, pid_t tid, u64 sp)
{
    int memory = gate_memory_open(tid);
    if (memory < 0)
        return (struct peeked){0};
    const struct proc_maps *maps = maps_of(peeker, pid, sp);
    struct peeked peeked = {
        read_stack(peeker, maps, memory, sp),
        read_script(peeker, maps, (struct script_thread){.pid = pid, .tid = tid, .memory = memory},
                    sp)};
    close(memory);
    return peeked;
}

int peek_thread(struct peeker *peeker, pid_t pid, pid_t tid, struct sample *sample)
{
    int status = blocked_registers(tid, peeker->regs);
    int memory = status < 0 ? status : gate_memory_open(tid);
    if (memory < 0)
        return memory;
    u64 sp = peeker->regs[UNWIND_REG_SP];
    const struct proc_maps *maps = maps_of(peeker, pid, sp);
    struct bytes stack = read_stack(peeker, maps, memory, sp);
    struct blocked_thread thread = {
        &peeker->files, tid, memory, maps, {sp, stack.data, stack.size}};
    blocked_find_frame(&thread, peeker->regs);
    struct bytes script = read_script(
        peeker, maps, (struct script_thread){.pid = pid, .tid = tid, .memory = memory}, sp);
    close(memory);
    *sample = (struct sample){
        .misc = PERF_RECORD_MISC_USER,
        .who = {.pid = pid, .tid = tid},
        .ip = peeker->regs[UNWIND_REG_PC],
        .regs_abi = PERF_SAMPLE_REGS_ABI_64,
        .regs = peeker->regs,
        .raw = script,
        .stack = stack,
    };
    return 0;
}
