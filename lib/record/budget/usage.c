#include "record/budget/usage.h"

#include <ftw.h>
#include <unistd.h>

#include "os/resident.h"

void usage_find_jobs(pid_t driver, const struct pids *target, struct pids *jobs)
{
    struct pids all = {0};
    proc_all(&all);
    jobs->count = 0;
    for (size_t i = 0; i < all.count; i++) {
        struct proc_stat stat;
        pid_t pid = all.items[i];
        if (pid == driver ||
            (proc_stat(pid, &stat) == 0 && stat.parent == driver && !pids_has(target, pid)))
            pids_add(jobs, pid);
    }
    pids_free(&all);
}

u64 usage_memory(const struct pids *jobs)
{
    u64 sum = 0;
    for (size_t i = 0; i < jobs->count; i++)
        sum += resident_of(jobs->items[i]).own;
    return sum;
}

u64 usage_cpu_ns(const struct pids *jobs)
{
    u64 total = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        clockid_t clock;
        struct timespec used;
        if (clock_getcpuclockid(jobs->items[i], &clock) == 0 && clock_gettime(clock, &used) == 0)
            total += ns_of(used);
    }
    return total;
}

static _Thread_local u64 blocks_seen;

static int count_blocks(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)path;
    (void)place;
    if (kind == FTW_F)
        blocks_seen += (u64)info->st_blocks;
    return 0;
}

u64 usage_files(const char *path)
{
    enum {
        DESCRIPTORS = 8,
        BLOCK = 512
    };
    blocks_seen = 0;
    nftw(path, count_blocks, DESCRIPTORS, FTW_PHYS | FTW_MOUNT);
    return blocks_seen * BLOCK;
}
