#include "record/budget/budget.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The stages' own memory, with what the kernel keeps for each process. */
#define MEMORY_FIXED (9 * MB)
/* The least for rings and backlogs, and for a work folder that lies in memory. */
#define MEMORY_BUFFERS_LEAST (1 * MB)
#define MEMORY_FOLDER_LEAST (3 * MB)
/* With this much room nothing is made smaller; with less than the other, saving goes step by step.
 */
#define MEMORY_AMPLE (512 * MB)
#define MEMORY_LEAN (64 * MB)

enum {
    /* Threads at the peak, beside the driver: with perf and its drain, and while saving. */
    PIDS_RECORDING = 12,
    PIDS_SAVING = 6,
    PIDS_LEAN = 48,
    QUOTA_PERCENT = 10,        /* our share of a CPU quota */
    SAMPLES_PER_PERCENT = 250, /* a second, that one percent of a core pays for */
    RATE_LEAST = 19,
};

bool budget_is_in_memory(const char *folder)
{
    struct statfs system;
    return folder && statfs(folder, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || (u32)system.f_type == RAMFS_MAGIC);
}

double budget_cpu(const struct budget_request *request, const struct limits *limits)
{
    if (request->max_cpu > 0)
        return request->max_cpu;
    struct headroom quota = limits_headroom(limits, RESOURCE_CPU);
    return quota.limit ? (double)quota.spare / 1000 * QUOTA_PERCENT : 0;
}

static int check_pids(const struct budget_request *request, struct headroom pids, struct error *err)
{
    u64 need = request->saving_only ? PIDS_SAVING : PIDS_RECORDING + request->extra_jobs;
    /* This process is about to give its own back. */
    if (!pids.limit || pids.spare + 1 >= need + BUDGET_PIDS_RESERVE)
        return 0;
    char *limit = limit_describe(pids.limit);
    fail(err, EAGAIN,
         "%s leaves room for %" PRIu64 " more processes; the collector needs %" PRIu64
         ", and leaves %d to the target",
         limit, pids.spare + 1, need, BUDGET_PIDS_RESERVE);
    error_fix(err, BUDGET_ELSEWHERE);
    free(limit);
    return -EAGAIN;
}

static int refuse_memory(const struct budget_request *request, struct headroom memory, u64 least,
                         bool in_memory, struct error *err)
{
    const char *folder = in_memory ? " with its work folder in memory" : "";
    if (request->max_memory && request->max_memory < least) {
        fail(err, ENOMEM, "--max-memory is too small: the collector needs %.0f MB%s",
             megabytes(least), folder);
        error_fix(err, "give at least '--max-memory %.0fM'", megabytes(least));
        return -ENOMEM;
    }
    char *limit = limit_describe(memory.limit);
    fail(err, ENOMEM,
         "%s leaves %.1f MB; the collector needs %.0f%s, and leaves %.0f to the target", limit,
         megabytes(memory.spare), megabytes(least), folder, megabytes(BUDGET_MEMORY_RESERVE));
    error_fix(err, BUDGET_ELSEWHERE);
    free(limit);
    return -ENOMEM;
}

/* A runtime's log is charged to its own cgroup where its /tmp lies in memory, wherever we run. */
static u64 least_room_of(const struct target *target)
{
    enum {
        LOOKED_AT_MOST = 16
    };
    struct pids pids = {0};
    u64 least = UINT64_MAX;
    if (target->kind != TARGET_ALL)
        target_list(target, &pids);
    for (size_t i = 0; i < MIN(pids.count, LOOKED_AT_MOST); i++) {
        struct limits limits = {0};
        limits_read(pids.items[i], &limits);
        u64 spare = limits_headroom(&limits, RESOURCE_MEMORY).spare;
        least = MIN(least, spare);
        limits_free(&limits);
    }
    pids_free(&pids);
    return saturating_less(least, BUDGET_MEMORY_RESERVE);
}

static int share_memory(const struct budget_request *request, struct headroom memory,
                        struct budget *budget, struct error *err)
{
    bool in_memory = !request->saving_only && budget_is_in_memory(request->folder);
    u64 least = MEMORY_FIXED + MEMORY_BUFFERS_LEAST + (in_memory ? MEMORY_FOLDER_LEAST : 0);
    u64 room = saturating_less(memory.spare, BUDGET_MEMORY_RESERVE);
    if (request->max_memory)
        room = MIN(room, request->max_memory);
    if (room < least)
        return refuse_memory(request, memory, least, in_memory, err);
    if (room >= MEMORY_AMPLE)
        return 0;
    /* Several stages can hold a backlog at once, and a buffer doubles as it grows. */
    u64 spare = room - MEMORY_FIXED;
    budget->backlog = MAX(spare / 12, MB / 2);
    budget->rings = MAX(spare / 4, MB / 2);
    budget->store = in_memory ? spare / 3 : 0;
    budget->logs = MAX(spare / 8, MB / 4);
    budget->lean = room < MEMORY_LEAN;
    budget->watch_saving = true;
    return 0;
}

int budget_make(const struct budget_request *request, const struct target *target,
                struct budget *budget, struct error *err)
{
    struct limits limits = {0};
    limits_read(getpid(), &limits);
    *budget = (struct budget){0};
    struct headroom pids = limits_headroom(&limits, RESOURCE_PIDS);
    int status = check_pids(request, pids, err);
    if (status == 0)
        status = share_memory(request, limits_headroom(&limits, RESOURCE_MEMORY), budget, err);
    if (status == 0) {
        u64 target_room = least_room_of(target);
        if (target_room < MEMORY_AMPLE && (!budget->logs || target_room / 4 < budget->logs))
            budget->logs = MAX(target_room / 4, MB / 4);
        budget->lean |= pids.spare < PIDS_LEAN;
        if (budget->lean && !budget->backlog)
            budget->backlog = MEMORY_AMPLE / 16;
        double cpu = budget_cpu(request, &limits);
        budget->rate = cpu > 0 ? MAX((u64)(cpu * SAMPLES_PER_PERCENT), RATE_LEAST) : 0;
    }
    limits_free(&limits);
    return status;
}
