/* The status, stat and schedstat files. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "os/procfs.h"

/* Fields of stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_REAPED_USER_TIME = 16,
    STAT_REAPED_SYSTEM_TIME = 17,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_VIRTUAL_SIZE = 23,
    STAT_STACK_START = 28,
    STAT_CPU = 39,
};

#define STATUS_LIMIT (1 << 20) /* it lists every group */
#define FORKED_ONLY_FLAG 0x00000040
#define KERNEL_THREAD_FLAG 0x00200000

/* What follows "\nKEY:". The name on the first line cannot fake a key: its newlines are escaped. */
static const char *field(const char *text, const char *key)
{
    char needle[40];
    int length = snprintf(needle, sizeof needle, "\n%s:", key);
    const char *found = strstr(text, needle);
    return found ? found + length : "";
}

/* Reads the numbers up to the end of a line, and returns how many there were. */
static size_t numbers(const char *text, int base, u64 *values, size_t most)
{
    size_t count = 0;
    for (char *end; count < most; text = end) {
        text += strspn(text, " \t");
        if (*text == '\n')
            break;
        u64 value = strtoull(text, &end, base);
        if (end == text)
            break;
        values[count++] = value;
    }
    return count;
}

static u64 number(const char *text, const char *key, int base)
{
    u64 value = 0;
    numbers(field(text, key), base, &value, 1);
    return value;
}

static void parse_nspids(const char *text, struct proc_status *status)
{
    u64 pids[PROC_NAMESPACE_DEPTH] = {(u64)status->process};
    size_t count = numbers(field(text, "NStgid"), 10, pids, COUNT_OF(pids));
    status->nspid_count = MAX(count, 1);
    for (size_t i = 0; i < status->nspid_count; i++)
        status->inner_pid = status->nspids[i] = (pid_t)pids[i];
    count = numbers(field(text, "NSpid"), 10, pids, COUNT_OF(pids));
    status->inner_tid = count ? (pid_t)pids[count - 1] : 0;
}

bool proc_status_parse(const char *text, struct proc_status *status)
{
    u64 uids[2], gids[2];
    if (numbers(field(text, "Uid"), 10, uids, 2) < 2 ||
        numbers(field(text, "Gid"), 10, gids, 2) < 2)
        return false;
    const char *state = field(text, "State");
    *status = (struct proc_status){
        .process = (pid_t)number(text, "Tgid", 10),
        .parent = (pid_t)number(text, "PPid", 10),
        .tracer = (pid_t)number(text, "TracerPid", 10),
        .state = state[strspn(state, " \t")],
        .uid = (uid_t)uids[0],
        .euid = (uid_t)uids[1],
        .gid = (gid_t)gids[0],
        .egid = (gid_t)gids[1],
        .threads = (u32)number(text, "Threads", 10),
        .seccomp = (u32)number(text, "Seccomp", 10),
        .cap_permitted = number(text, "CapPrm", 16),
        .cap_effective = number(text, "CapEff", 16),
        .sig_blocked = number(text, "SigBlk", 16),
        .sig_ignored = number(text, "SigIgn", 16),
        .sig_caught = number(text, "SigCgt", 16),
        .switches = number(text, "voluntary_ctxt_switches", 10) +
                    number(text, "nonvoluntary_ctxt_switches", 10),
    };
    parse_nspids(text, status);
    return true;
}

bool proc_stat_parse(const char *text, struct proc_stat *stat)
{
    /* The name may hold spaces and parentheses, so only the last ')' ends it. */
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    u64 fields[STAT_CPU + 1] = {0};
    size_t count = numbers(close + 3, 10, fields + STAT_PARENT, COUNT_OF(fields) - STAT_PARENT);
    *stat = (struct proc_stat){
        .state = close[2],
        .parent = (pid_t)fields[STAT_PARENT],
        .kernel_thread = fields[STAT_FLAGS] & KERNEL_THREAD_FLAG,
        .forked_only = fields[STAT_FLAGS] & FORKED_ONLY_FLAG,
        .threads = (u32)fields[STAT_THREADS],
        .cpu_ticks = fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME],
        .system_ticks = fields[STAT_SYSTEM_TIME],
        .reaped_ticks = fields[STAT_REAPED_USER_TIME] + fields[STAT_REAPED_SYSTEM_TIME],
        .reaped_system_ticks = fields[STAT_REAPED_SYSTEM_TIME],
        .start_ticks = fields[STAT_START_TIME],
        .virtual_size = fields[STAT_VIRTUAL_SIZE],
        .stack_start = fields[STAT_STACK_START],
        .cpu = (s32)fields[STAT_CPU],
    };
    memcpy(stat->comm, open + 1, MIN((size_t)(close - open - 1), sizeof stat->comm - 1));
    return STAT_PARENT + count > STAT_START_TIME;
}

/* A file that opened and then has nothing to say belongs to a process that has just gone. */
static int parsed_or_gone(bool parsed)
{
    if (!parsed)
        errno = ESRCH;
    return parsed ? 0 : -ESRCH;
}

int proc_status(pid_t pid, struct proc_status *status)
{
    struct buf text = {0};
    int result = proc_read(pid, "status", &text);
    if (result == 0)
        result = parsed_or_gone(proc_status_parse(buf_cstr(&text), status));
    buf_free(&text);
    return result;
}

int proc_own_status(struct proc_status *status)
{
    struct buf text = {0};
    int result = read_file("/proc/self/status", STATUS_LIMIT, &text);
    if (result == 0)
        result = parsed_or_gone(proc_status_parse(buf_cstr(&text), status));
    buf_free(&text);
    return result;
}

static int read_stat(pid_t pid, const char *name, struct proc_stat *stat)
{
    struct buf text = {0};
    int result = proc_read(pid, name, &text);
    if (result == 0 || result == -ENOENT)
        result = parsed_or_gone(result == 0 && proc_stat_parse(buf_cstr(&text), stat));
    buf_free(&text);
    return result;
}

int proc_stat(pid_t pid, struct proc_stat *stat)
{
    return read_stat(pid, "stat", stat);
}

int proc_thread_stat(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    char name[32];
    snprintf(name, sizeof name, "task/%d/stat", tid);
    return read_stat(pid, name, stat);
}

struct proc_schedstat proc_schedstat_parse(const char *text)
{
    u64 fields[3] = {0};
    numbers(text, 10, fields, COUNT_OF(fields));
    return (struct proc_schedstat){fields[0], fields[1], fields[2]};
}

struct proc_schedstat proc_schedstat(pid_t tid)
{
    struct buf text = {0};
    proc_read(tid, "schedstat", &text);
    struct proc_schedstat stat = proc_schedstat_parse(buf_cstr(&text));
    buf_free(&text);
    return stat;
}

struct proc_schedstat proc_schedstat_sum(const struct pids *pids, size_t most)
{
    struct proc_schedstat sum = {0};
    struct pids threads = {0};
    for (size_t i = 0; i < pids->count && threads.count < most; i++)
        proc_threads(pids->items[i], &threads);
    for (size_t i = 0; i < MIN(threads.count, most); i++) {
        struct proc_schedstat one = proc_schedstat(threads.items[i]);
        sum = (struct proc_schedstat){sum.ran + one.ran, sum.queued + one.queued,
                                      sum.runs + one.runs};
    }
    pids_free(&threads);
    return sum;
}

u64 proc_ticks_ns(u64 ticks)
{
    return ticks * (NS_PER_SECOND / (u64)sysconf(_SC_CLK_TCK));
}

static u64 start_on(clockid_t clock, const struct proc_stat *stat)
{
    u64 started = proc_ticks_ns(stat->start_ticks);
    u64 now = clock_ns(clock), uptime = clock_ns(CLOCK_BOOTTIME);
    u64 age = uptime > started ? uptime - started : 0;
    return now > age ? now - age : 0;
}

u64 proc_start_monotonic_ns(const struct proc_stat *stat)
{
    return start_on(CLOCK_MONOTONIC, stat);
}

u64 proc_start_realtime_ns(const struct proc_stat *stat)
{
    return start_on(CLOCK_REALTIME, stat);
}
