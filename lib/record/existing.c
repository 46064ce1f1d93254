#include "record/existing.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "os/kernel.h"
#include "os/maps.h"
#include "os/procfs.h"
#include "stream/sideband.h"

static struct sample_id who_is(const struct existing *existing, pid_t pid, pid_t tid)
{
    return (struct sample_id){.pid = pid, .tid = tid, .time = existing->time, .id = existing->id};
}

void existing_threads(const struct existing *existing, pid_t pid)
{
    struct pids threads = {0};
    proc_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        char name[PROC_COMM_SIZE];
        if (proc_comm(threads.items[i], name) < 0)
            continue;
        struct sample_id who = who_is(existing, pid, threads.items[i]);
        struct comm_record comm = {.pid = pid, .tid = who.tid, .name = name};
        comm_encode(existing->out, existing->attr, &who, &comm);
    }
    pids_free(&threads);
}

void existing_mapping(const struct existing *existing, pid_t pid,
                      const struct proc_mapping *mapping)
{
    struct sample_id who = who_is(existing, pid, pid);
    /* The kernel's own records give named anonymous memory no name either. */
    bool anonymous = !*mapping->path || strncmp(mapping->path, "[anon:", 6) == 0;
    struct mmap_record mmap = {
        .misc =
            PERF_RECORD_MISC_USER | (mapping->prot & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA),
        .pid = pid,
        .tid = pid,
        .start = mapping->start,
        .length = mapping->end - mapping->start,
        .pgoff = mapping->offset,
        .major = mapping->major,
        .minor = mapping->minor,
        .inode = mapping->inode,
        .prot = mapping->prot,
        .flags = mapping->shared ? MAP_SHARED : MAP_PRIVATE,
        .path = anonymous ? "//anon" : mapping->path,
    };
    mmap_encode(existing->out, existing->attr, &who, &mmap);
}

int existing_mappings(const struct existing *existing, pid_t pid)
{
    struct proc_maps maps = {0};
    int status = proc_maps(pid, &maps);
    for (size_t i = 0; i < maps.count; i++)
        if ((maps.items[i].prot & PROT_EXEC) || (existing->with_data && maps.items[i].inode))
            existing_mapping(existing, pid, &maps.items[i]);
    proc_maps_free(&maps);
    return status;
}

int existing_process(const struct existing *existing, pid_t pid)
{
    existing_threads(existing, pid);
    return existing_mappings(existing, pid);
}

static void add_kernel_mapping(const struct existing *existing, const char *path, u64 start,
                               u64 length, u64 pgoff)
{
    struct sample_id who = who_is(existing, -1, 0);
    struct mmap_record mmap = {
        .misc = PERF_RECORD_MISC_KERNEL,
        .pid = -1,
        .start = start,
        .length = length,
        .pgoff = pgoff,
        .prot = PROT_READ | PROT_EXEC,
        .path = path,
    };
    mmap_encode(existing->out, existing->attr, &who, &mmap);
}

static void add_module(const char *name, u64 start, u64 size, const void *existing)
{
    char *path = xformat("[%s]", name);
    add_kernel_mapping(existing, path, start, size, 0);
    free(path);
}

void existing_kernel(const struct existing *existing)
{
    char name[KERNEL_START_NAME_SIZE], path[32];
    u64 start = kernel_start(name);
    if (!start)
        return;
    /* No kernel's code is this long, and x86-64 keeps its modules from here on. */
    u64 end = MIN(start + (128ULL << 20), start < 0xffffffffc0000000 ? 0xffffffffc0000000 : ~0ULL);
    snprintf(path, sizeof path, "[kernel.kallsyms]%s", name);
    add_kernel_mapping(existing, path, start, end - start, start);
    kernel_each_module(add_module, existing);
}
