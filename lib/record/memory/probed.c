#include "record/memory/probed.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "os/procfs.h"
#include "runtime/binary.h"
#include "stream/sideband.h"

enum {
    PROCESSES_MAX = 64,
    /* Where probes are removed one by one, each process takes seconds. */
    PROCESSES_MAX_WITHOUT_SETS = 4,
    ALLOCATORS_A_PROCESS = 6,
};

/* Probes stay through an exec, and so see the new program's first call if it has the same libc. */
struct process {
    const struct allocator *allocators[ALLOCATORS_A_PROCESS];
    size_t count;
    size_t attached;
    bool is_stale;
    struct links links;
};

static struct process *add_process(struct probed *probed, pid_t pid)
{
    if (probed->processes.count >= (probed->as_sets ? PROCESSES_MAX : PROCESSES_MAX_WITHOUT_SETS)) {
        probed->left_out++;
        return NULL;
    }
    struct process *process = xcalloc(1, sizeof *process);
    map_put(&probed->processes, (u64)pid)->pointer = process;
    probed->is_stale = process->is_stale = true;
    return process;
}

bool probed_add(struct probed *probed, pid_t pid)
{
    struct proc_stat stat;
    return !map_find(&probed->processes, (u64)pid) && proc_stat(pid, &stat) == 0 &&
           proc_stat_alive(&stat) && !stat.kernel_thread && add_process(probed, pid);
}

static void drop(struct probed *probed, pid_t pid, struct links *links)
{
    struct process *process = map_get(&probed->processes, (u64)pid);
    if (!process)
        return;
    links_move(links, &process->links);
    map_remove(&probed->processes, (u64)pid);
    free(process);
    probed->endings++;
}

void probed_drop(struct probed *probed, pid_t pid)
{
    struct links links = {0};
    drop(probed, pid, &links);
    links_close_later(&links);
}

void probed_drop_ended(struct probed *probed)
{
    struct pids ended = {0};
    struct links links = {0};
    MAP_EACH(slot, &probed->processes)
    {
        if (!proc_alive((pid_t)slot->key))
            pids_add(&ended, (pid_t)slot->key);
    }
    for (size_t i = 0; i < ended.count; i++)
        drop(probed, ended.items[i], &links);
    links_close_later(&links);
    pids_free(&ended);
}

/* A child has a copy of its parent's breakpoints, so it pays for them whether we listen or not. */
void probed_hear(struct probed *probed, const struct record *record)
{
    struct mmap_record mmap;
    struct task_record fork;
    struct process *process;
    if (mmap_parse(record, &mmap) && mmap.inode &&
        (process = map_get(&probed->processes, (u64)mmap.pid)))
        probed->is_stale = process->is_stale = true;
    if (record->type != PERF_RECORD_FORK || !task_parse(record, &fork) || fork.pid <= 0 ||
        fork.pid == fork.parent_pid || map_find(&probed->processes, (u64)fork.pid))
        return;
    const struct process *parent = map_get(&probed->processes, (u64)fork.parent_pid);
    if (parent && (process = add_process(probed, fork.pid))) {
        memcpy(process->allocators, parent->allocators, sizeof process->allocators);
        process->count = parent->count;
    }
}

static void add_allocator(struct process *process, const struct allocator *allocator)
{
    for (size_t i = 0; i < process->count; i++)
        if (process->allocators[i] == allocator)
            return;
    if (allocator && process->count < ALLOCATORS_A_PROCESS)
        process->allocators[process->count++] = allocator;
}

static void find_allocators(struct probed *probed, pid_t pid, struct process *process)
{
    struct proc_maps maps = {0};
    struct gate *gate = NULL;
    char *program = proc_link(pid, "exe");
    proc_maps(pid, &maps);
    for (size_t i = 0; i < maps.count; i++) {
        const struct proc_mapping *mapping = &maps.items[i];
        if (!(mapping->prot & PROT_EXEC) || !mapping->inode || mapping->shared)
            continue;
        u64 key = ((u64)mapping->major << 20 | mapping->minor) * GOLDEN_RATIO ^ mapping->inode;
        if (!map_find(&probed->allocators, key)) {
            gate = gate ? gate : gate_open(pid);
            int fd = binary_open_mapped(gate, pid, mapping, NULL);
            if (fd < 0)
                continue;
            map_put(&probed->allocators, key)->pointer =
                allocator_open(fd, program && strcmp(program, mapping->path) == 0);
        }
        add_allocator(process, map_get(&probed->allocators, key));
    }
    if (gate)
        gate_close(gate);
    free(program);
    proc_maps_free(&maps);
}

static void attach(struct probed *probed, pid_t pid, struct process *process)
{
    while (probed->is_on && process->attached < process->count) {
        int status = uprobes_attach(probed->program, probed->as_sets,
                                    process->allocators[process->attached++], pid, &process->links);
        probed->was_attached |= status == 0;
        if (status < 0 && status != -ESRCH)
            probed->error = -status;
    }
}

void probed_update(struct probed *probed)
{
    if (!probed->is_stale)
        return;
    probed->is_stale = false;
    MAP_EACH(slot, &probed->processes)
    {
        struct process *process = slot->pointer;
        attach(probed, (pid_t)slot->key, process);
        if (process->is_stale)
            find_allocators(probed, (pid_t)slot->key, process);
        process->is_stale = false;
        attach(probed, (pid_t)slot->key, process);
    }
}

void probed_switch(struct probed *probed, bool on)
{
    struct links links = {0};
    probed->is_on = probed->is_stale = on;
    MAP_EACH(slot, &probed->processes)
    {
        struct process *process = slot->pointer;
        links_move(&links, &process->links);
        process->attached = 0;
    }
    links_close(&links);
    probed_update(probed);
}

void probed_free(struct probed *probed)
{
    probed_switch(probed, false);
    MAP_EACH(slot, &probed->processes)
    {
        free(slot->pointer);
    }
    MAP_EACH(slot, &probed->allocators)
    {
        allocator_close(slot->pointer);
    }
    map_free(&probed->processes);
    map_free(&probed->allocators);
}
