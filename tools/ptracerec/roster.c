#include "roster.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cost.h"
#include "procfs/cgroup.h"

enum {
    SEARCH_PAUSE = 50, /* as a multiple of what a search costs */
    SEARCH_PAUSE_MAX_MS = 500,
    ANCESTORS_MAX = 256,
    TICK_NS = 10000000, /* of the times in /proc/PID/stat */
};

static int open_usage(const struct watched_thread *thread)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", thread->process->pid, thread->tid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_usage(const struct watched_thread *thread, struct usage *usage)
{
    char text[80];
    int fd = thread->usage_fd >= 0 ? thread->usage_fd : open_usage(thread);
    ssize_t size = fd >= 0 ? pread(fd, text, sizeof text - 1, 0) : -1;
    if (fd != thread->usage_fd && fd >= 0)
        close(fd);
    if (size <= 0 && thread->usage_fd >= 0)
        return false;
    text[MAX(size, 0)] = 0;
    char *at = text;
    usage->running = strtoull(at, &at, 10);
    usage->runnable = strtoull(at, &at, 10);
    usage->slices = strtoull(at, &at, 10);
    if (usage->slices)
        return true;
    struct proc_stat stat;
    if (proc_thread_stat(thread->process->pid, thread->tid, &stat) < 0)
        return false;
    *usage = (struct usage){.running = stat.cpu_ticks * TICK_NS};
    return true;
}

bool roster_account(struct watched_thread *thread)
{
    struct usage usage;
    if (!read_usage(thread, &usage))
        return false;
    u64 now = monotonic_ns();
    /* An exec hands the leader's id to the thread that made it, whose totals are its own. */
    s64 running = MAX((s64)(usage.running - thread->usage.running), 0);
    s64 runnable = MAX((s64)(usage.runnable - thread->usage.runnable), 0);
    thread->owed[TIME_RUNNING] += running;
    thread->owed[TIME_RUNNABLE] += runnable;
    thread->owed[TIME_BLOCKED] += (s64)(now - thread->seen_at) - running - runnable;
    thread->process->unexplained -= running;
    if (running || usage.slices != thread->usage.slices)
        thread->active_at = now;
    thread->usage = usage;
    thread->seen_at = now;
    return true;
}

bool roster_read_clock(struct watched_process *process)
{
    struct timespec time;
    if (clock_gettime(process->clock, &time) < 0) {
        /* A sandbox may lack such clocks. */
        process->unexplained = INT32_MAX;
        return proc_alive(process->pid);
    }
    u64 total = ns_of(time);
    process->unexplained += (s64)(total - process->clock_ns);
    process->clock_ns = total;
    return true;
}

static void name_thread(struct roster *roster, struct watched_thread *thread, const char *name,
                        bool exec, u64 time)
{
    struct comm_record comm = {thread->process->pid, thread->tid, exec, name};
    snprintf(thread->comm, sizeof thread->comm, "%s", name);
    output_comm(roster->output, &comm, time);
}

static void add_thread(struct roster *roster, struct watched_process *process, pid_t tid)
{
    char name[PROC_COMM_SIZE];
    if (map_find(&roster->threads, (u32)tid) || proc_comm(tid, name) < 0)
        return;
    struct watched_thread *thread = xcalloc(1, sizeof *thread);
    u64 now = monotonic_ns();
    *thread = (struct watched_thread){
        .tid = tid, .process = process, .usage_fd = -1, .seen_at = now, .active_at = now};
    if (roster->spare_fds && (thread->usage_fd = open_usage(thread)) >= 0)
        roster->spare_fds--;
    read_usage(thread, &thread->usage);
    if (process->is_new || process->listed_at) {
        thread->owed[TIME_RUNNING] = (s64)thread->usage.running;
        thread->owed[TIME_RUNNABLE] = (s64)thread->usage.runnable;
    }
    map_put(&process->threads, (u32)tid)->pointer = thread;
    map_put(&roster->threads, (u32)tid)->pointer = thread;
    /* Marked as an exec, a new leader's name parts it from an earlier process with its pid. */
    name_thread(roster, thread, name, roster->begun && tid == process->pid,
                roster->begun ? now : 0);
}

void roster_list_threads(struct roster *roster, struct watched_process *process)
{
    struct pids tids = {0};
    proc_threads(process->pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        add_thread(roster, process, tids.items[i]);
    process->listed_at = monotonic_ns();
    pids_free(&tids);
}

/* A new process may be gone before it is sampled, so its memory is opened only then. */
static void add_process(struct roster *roster, pid_t pid)
{
    struct watched_process *process = xcalloc(1, sizeof *process);
    *process = (struct watched_process){
        .pid = pid, .is_new = roster->begun, .space = {.pid = pid, .memory = -1}};
    if (clock_getcpuclockid(pid, &process->clock) != 0)
        process->clock = INT32_MAX;
    map_put(&roster->processes, (u32)pid)->pointer = process;
    roster_read_clock(process);
    roster_list_threads(roster, process);
    if (!roster->begun)
        space_open(&process->space, roster->output, pid, 0);
}

int roster_inspect(struct roster *roster, struct watched_thread *thread, struct proc_stat *stat)
{
    struct watched_process *process = thread->process;
    int status = proc_thread_stat(process->pid, thread->tid, stat);
    if (status < 0 || stat->state == 'Z' || stat->state == 'X')
        return -ESRCH;
    u64 now = monotonic_ns();
    if (!space_is_current(&process->space)) {
        char name[PROC_COMM_SIZE];
        struct comm_record comm = {process->pid, process->pid, true, name};
        if (proc_comm(process->pid, name) == 0)
            output_comm(roster->output, &comm, now);
        MAP_EACH(slot, &process->threads)
        {
            ((struct watched_thread *)slot->pointer)->comm[0] = 0;
        }
        status = space_open(&process->space, roster->output, thread->tid, now);
        if (status < 0)
            return status;
    }
    if (strcmp(stat->comm, thread->comm) != 0)
        name_thread(roster, thread, stat->comm, false, now);
    space_poll(&process->space, roster->output, thread->tid, stat->virtual_size);
    return 0;
}

static bool descends_from_target(struct roster *roster, pid_t pid)
{
    for (int depth = 0; depth < ANCESTORS_MAX; depth++) {
        struct proc_stat stat;
        if (pid == getpid() || proc_stat(pid, &stat) < 0 || !proc_stat_alive(&stat))
            return false;
        pid = stat.parent;
        if (map_find(&roster->processes, (u32)pid))
            return true;
        if (!pid || map_find(&roster->strangers, (u32)pid))
            return false;
    }
    return false;
}

static bool is_member(struct roster *roster, pid_t pid)
{
    struct proc_stat stat;
    if (roster->target->kind == TARGET_PIDS)
        return descends_from_target(roster, pid);
    return pid != getpid() && proc_stat(pid, &stat) == 0 && proc_stat_alive(&stat) &&
           !stat.kernel_thread;
}

static void search(struct roster *roster)
{
    const struct target *target = roster->target;
    struct pids pids = {0};
    struct map strangers = {0};
    if (target->kind == TARGET_CGROUP)
        cgroup_pids(target->cgroup, &pids);
    else
        proc_all(&pids);
    for (size_t i = 0; i < pids.count; i++) {
        pid_t pid = pids.items[i];
        if (map_find(&roster->processes, (u32)pid))
            continue;
        if (!map_find(&roster->strangers, (u32)pid) && is_member(roster, pid))
            add_process(roster, pid);
        else
            map_put(&strangers, (u32)pid);
    }
    map_free(&roster->strangers);
    roster->strangers = strangers;
    pids_free(&pids);
}

/* The last field of /proc/loadavg. */
static u64 newest_pid(const struct roster *roster)
{
    char text[128] = "";
    const char *field =
        pread(roster->load_fd, text, sizeof text - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
    return field ? strtoull(field, NULL, 10) : 0;
}

void roster_search(struct roster *roster)
{
    u64 since = monotonic_ns() - roster->searched_at;
    bool overdue = since >= SEARCH_PAUSE_MAX_MS * NS_PER_MS;
    if (!overdue && since < roster->search_cost * SEARCH_PAUSE)
        return;
    u64 newest = newest_pid(roster);
    if (!overdue && newest == roster->last_pid)
        return;
    u64 began = own_cpu_ns();
    roster->last_pid = newest;
    search(roster);
    roster->search_cost = own_cpu_ns() - began;
    roster->searched_at = monotonic_ns();
}

/* Half of the descriptors may go to threads; the rest are for processes and passing needs. */
static u64 claim_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return 0;
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return (setrlimit(RLIMIT_NOFILE, &raised) == 0 ? limit.rlim_max : limit.rlim_cur) / 2;
}

void roster_begin(struct roster *roster, const struct target *target, struct output *output)
{
    *roster = (struct roster){.target = target, .output = output, .spare_fds = claim_descriptors()};
    roster->load_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < target->pids.count; i++)
        add_process(roster, target->pids.items[i]);
    search(roster);
    roster->begun = true;
}

static void free_thread(struct roster *roster, struct watched_thread *thread)
{
    if (thread->usage_fd >= 0) {
        close(thread->usage_fd);
        roster->spare_fds++;
    }
    map_remove(&roster->threads, (u32)thread->tid);
    buf_free(&thread->shot.chain);
    buf_free(&thread->shot.stack);
    free(thread);
}

static void write_exit(struct roster *roster, const struct watched_thread *thread)
{
    pid_t pid = thread->process->pid;
    struct task_record task = {pid, pid, thread->tid, thread->tid, monotonic_ns()};
    output_task(roster->output, PERF_RECORD_EXIT, &task);
}

void roster_remove_thread(struct roster *roster, struct watched_thread *thread)
{
    write_exit(roster, thread);
    map_remove(&thread->process->threads, (u32)thread->tid);
    free_thread(roster, thread);
}

static void free_process(struct roster *roster, struct watched_process *process)
{
    MAP_EACH(slot, &process->threads)
    {
        free_thread(roster, slot->pointer);
    }
    map_free(&process->threads);
    space_close(&process->space);
    free(process);
}

void roster_remove_process(struct roster *roster, struct watched_process *process)
{
    MAP_EACH(slot, &process->threads)
    {
        write_exit(roster, slot->pointer);
    }
    map_remove(&roster->processes, (u32)process->pid);
    free_process(roster, process);
}

void roster_free(struct roster *roster)
{
    MAP_EACH(slot, &roster->processes)
    {
        free_process(roster, slot->pointer);
    }
    map_free(&roster->processes);
    map_free(&roster->threads);
    map_free(&roster->strangers);
    if (roster->load_fd >= 0)
        close(roster->load_fd);
}
