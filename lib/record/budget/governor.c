#include "record/budget/governor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/budget/usage.h"

#define TREND_NS (500 * NS_PER_MS)
#define STEP_NS (500 * NS_PER_MS)
/* Stopping and saving take about this long on a busy machine, and the target grows meanwhile. */
#define HORIZON_SECONDS 3
/* More than this we do not hold, so leaving sooner would gain the target nothing. */
#define GROWTH_MOST (24 * MB)
#define WARNING_BAND (3 * MB)
/* No pause is so long that a target which takes memory this fast could use up what is left. */
#define FASTEST_GROWTH (400 * MB)
#define PAUSE_LEAST_NS (40 * NS_PER_MS)
#define SAVING_PAUSE_NS (10 * NS_PER_MS)
#define SAVING_RESERVE (2 * MB)
/* Reading a large program's symbols, once, is no reason to give way. */
#define CPU_CREDIT_NS (400 * NS_PER_MS)

enum {
    MEMORY_STEPS_MOST = 3,
    CPU_STEPS_MOST = 8,
};

/* Bytes a second. */
static u64 trend_add(struct trend *trend, u64 now, u64 value)
{
    if (!trend->time[0])
        *trend = (struct trend){{now, now}, {value, value}};
    if (now - trend->time[1] >= TREND_NS)
        *trend = (struct trend){{trend->time[1], now}, {trend->value[1], value}};
    double seconds = (double)MAX(now - trend->time[0], TREND_NS) / NS_PER_SECOND;
    return (u64)((double)saturating_less(value, trend->value[0]) / seconds);
}

void governor_begin(struct governor *governor, pid_t driver, const struct pids *target)
{
    limits_read(getpid(), &governor->limits);
    usage_find_jobs(driver, target, &governor->jobs);
    governor->in_memory = budget_is_in_memory(governor->request.folder);
    governor->cpu_percent = budget_cpu(&governor->request, &governor->limits);
    governor->began = governor->cpu_checked = monotonic_ns();
    governor->cpu_ns = usage_cpu_ns(&governor->jobs);
    governor->cpu_credit_ns = CPU_CREDIT_NS;
}

static void blame(struct governor *governor, struct headroom room, u64 growth)
{
    char *limit = limit_describe(room.limit);
    if (room.limit->resource == RESOURCE_PIDS)
        fail(&governor->why, EAGAIN, "%s had only %" PRIu64 " left", limit, room.spare);
    else if (growth >= MB)
        fail(&governor->why, ENOMEM,
             "%s had only %.1f MB left, and was filling by %.0f MB a second", limit,
             megabytes(room.spare), megabytes(growth));
    else
        fail(&governor->why, ENOMEM, "%s had only %.1f MB left", limit, megabytes(room.spare));
    error_fix(&governor->why, BUDGET_ELSEWHERE);
    free(limit);
}

static enum ruling step(struct governor *governor, unsigned *steps, unsigned most)
{
    if (!governor->can_give_way || *steps >= most ||
        governor->checked - governor->stepped < STEP_NS)
        return RULING_GO_ON;
    governor->stepped = governor->checked;
    ++*steps;
    return RULING_GIVE_WAY;
}

/* What saving adds to a work folder in memory: the stream once more, and the archive. */
static u64 saving_cost(const struct governor *governor)
{
    if (!governor->in_memory)
        return 0;
    char *spool = xformat("%s/spool", governor->request.folder);
    u64 size = usage_files(spool);
    free(spool);
    return size + size / 2;
}

static enum ruling check_memory(struct governor *governor)
{
    const struct budget_request *request = &governor->request;
    struct headroom room = limits_headroom(&governor->limits, RESOURCE_MEMORY);
    u64 own =
        usage_memory(&governor->jobs) + (governor->in_memory ? usage_files(request->folder) : 0);
    u64 saving = saving_cost(governor), left = UINT64_MAX;
    if (room.limit) {
        u64 others = saturating_less(room.limit->most - room.spare, own);
        u64 growth = trend_add(&governor->others, governor->checked, others);
        u64 ahead = MIN(growth * HORIZON_SECONDS, GROWTH_MOST);
        left = saturating_less(room.spare, BUDGET_MEMORY_RESERVE + ahead + saving);
        if (left < WARNING_BAND)
            blame(governor, room, growth);
    }
    u64 allowed = saturating_less(request->max_memory, own + governor->rings + saving);
    if (request->max_memory && allowed < left) {
        left = allowed;
        fail(&governor->why, ENOMEM, "the collector came near its --max-memory, %.0f MB",
             megabytes(request->max_memory));
        error_fix(&governor->why, "raise --max-memory, or lower --rate");
    }
    double seconds = MIN((double)left / FASTEST_GROWTH, 1);
    governor->pause_ns = MAX((u64)(seconds * NS_PER_SECOND), PAUSE_LEAST_NS);
    if (!left)
        return RULING_STOP;
    return left < WARNING_BAND ? step(governor, &governor->memory_steps, MEMORY_STEPS_MOST)
                               : RULING_GO_ON;
}

static enum ruling check_pids(struct governor *governor)
{
    enum {
        NEAR = 64
    };
    struct headroom room = limits_headroom(&governor->limits, RESOURCE_PIDS);
    if (room.spare < NEAR)
        governor->pause_ns = PAUSE_LEAST_NS;
    /* One less than the reserve, which is the target's to use. */
    if (room.spare >= BUDGET_PIDS_RESERVE - 1)
        return RULING_GO_ON;
    blame(governor, room, 0);
    return RULING_STOP;
}

static enum ruling check_cpu(struct governor *governor)
{
    u64 elapsed = governor->checked - governor->cpu_checked;
    if (governor->cpu_percent <= 0 || elapsed < STEP_NS)
        return RULING_GO_ON;
    u64 total = usage_cpu_ns(&governor->jobs), used = saturating_less(total, governor->cpu_ns);
    s64 allowed = (s64)((double)elapsed * governor->cpu_percent / 100);
    governor->cpu_ns = total;
    governor->cpu_checked = governor->checked;
    governor->cpu_credit_ns =
        MIN(governor->cpu_credit_ns + allowed - (s64)used, (s64)CPU_CREDIT_NS);
    if (governor->cpu_credit_ns >= 0 || (s64)used <= allowed)
        return RULING_GO_ON;
    governor->cpu_credit_ns = 0;
    char *source = governor->request.max_cpu > 0
                       ? xstrdup("--max-cpu")
                       : limit_describe(limits_headroom(&governor->limits, RESOURCE_CPU).limit);
    fail(&governor->why, EAGAIN, "the collector used %.1f%% of a core, where %s allows it %g%%",
         100.0 * (double)used / (double)elapsed, source, governor->cpu_percent);
    error_fix(&governor->why, "give a larger --max-cpu, or a lower --rate");
    free(source);
    if (!governor->can_give_way || governor->cpu_steps >= CPU_STEPS_MOST)
        return RULING_STOP;
    return step(governor, &governor->cpu_steps, CPU_STEPS_MOST);
}

enum ruling governor_check(struct governor *governor)
{
    governor->checked = monotonic_ns();
    enum ruling ruling = check_memory(governor);
    if (ruling == RULING_GO_ON)
        ruling = check_pids(governor);
    if (ruling == RULING_GO_ON)
        ruling = check_cpu(governor);
    if (governor->cpu_percent > 0)
        governor->pause_ns = MIN(governor->pause_ns, STEP_NS);
    return ruling;
}

enum ruling governor_check_saving(struct governor *governor)
{
    struct headroom room = limits_headroom(&governor->limits, RESOURCE_MEMORY);
    governor->pause_ns = SAVING_PAUSE_NS;
    if (room.spare >= SAVING_RESERVE)
        return RULING_GO_ON;
    blame(governor, room, 0);
    return RULING_STOP;
}

void governor_free(struct governor *governor)
{
    limits_free(&governor->limits);
    pids_free(&governor->jobs);
}
