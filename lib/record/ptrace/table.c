#include "record/ptrace/table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/kernel.h"
#include "record/ptrace/cost.h"
#include "record/ptrace/tick.h"

enum {
    SEARCH_PAUSE = 100, /* as a multiple of what a search costs */
    SEARCH_PAUSE_MAX_MS = 500,
    CLOCK_PAUSE = 400,
    FADING_MS = 500,
    LATELY_MS = 1000,
    LATELY_TICKS = 25,
};

static int open_file(const struct watched_thread *thread, const char *name)
{
    return schedstat_open(thread->process->pid, thread->tid, name);
}

static void close_file(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* A sandbox may lack `schedstat`, or fill it with zeros. */
static bool read_usage(const struct watched_thread *thread, struct schedstat *usage)
{
    int fd = thread->busy ? thread->busy->usage_fd : open_file(thread, "schedstat");
    bool known = schedstat_read(fd, usage) && usage->slices;
    if (!thread->busy)
        close_file(&fd);
    struct proc_stat stat;
    if (known || thread->usage.slices)
        return known;
    if (proc_thread_stat(thread->process->pid, thread->tid, &stat) < 0)
        return false;
    *usage = (struct schedstat){.running = proc_ticks_ns(stat.cpu_ticks)};
    return true;
}

bool table_account(struct watched_thread *thread)
{
    struct schedstat usage;
    if (!read_usage(thread, &usage))
        return false;
    u64 now = monotonic_ns();
    u64 passed = now - thread->seen_at;
    /* An exec hands the leader's id to the thread that made it, whose totals are its own. */
    s64 running = MAX((s64)(usage.running - thread->usage.running), 0);
    s64 runnable = MAX((s64)(usage.runnable - thread->usage.runnable), 0);
    if (thread->busy) {
        thread->busy->ledger.unseen += running;
        thread->process->pool.unseen -= running;
        thread->process->unswept -= running;
    }
    thread->recent = (u64)((double)(thread->recent + (u64)running) /
                           (1 + (double)passed / FADING_MS / NS_PER_MS));
    thread->runnable += runnable;
    thread->blocked += (s64)passed - running - runnable;
    thread->moved = running || usage.slices != thread->usage.slices;
    if (thread->moved)
        thread->active_at = now;
    thread->usage = usage;
    thread->seen_at = now;
    return true;
}

bool table_read_clock(struct watched_process *process)
{
    u64 total;
    bool is_costly = process->threads.count >= TABLE_MANY_THREADS;
    u64 began = is_costly ? own_cpu_ns() : 0;
    if (!process_clock_read(process->pid, PROCESS_RUN_TIME, &total)) {
        /* A sandbox may lack such clocks. */
        struct proc_stat stat;
        if (proc_stat(process->pid, &stat) < 0 || !proc_stat_alive(&stat))
            return false;
        total = proc_ticks_ns(stat.cpu_ticks);
    }
    process->clock_due_at = is_costly ? monotonic_ns() + (own_cpu_ns() - began) * CLOCK_PAUSE : 0;
    u64 gained = total - MIN(process->clock_ns, total);
    process->clock_ns += gained;
    if (process->table->begun && gained) {
        process->active_at = process->table->active_at = monotonic_ns();
        process->pool.unseen += (s64)gained;
        process->unswept += (s64)gained;
        process->table->unplaced.charged += gained;
    }
    return true;
}

static void name_thread(struct watched_thread *thread, const char *name, bool exec, u64 time)
{
    struct comm_record comm = {thread->process->pid, thread->tid, exec, name};
    snprintf(thread->comm, sizeof thread->comm, "%.15s", name);
    output_comm(thread->process->table->output, &comm, time);
}

static void add_thread(struct watched_process *process, pid_t tid)
{
    struct table *table = process->table;
    char name[PROC_COMM_SIZE];
    if (map_find(&table->threads, (u32)tid) || proc_comm(tid, name) < 0)
        return;
    struct watched_thread *thread = xcalloc(1, sizeof *thread);
    u64 now = monotonic_ns();
    *thread = (struct watched_thread){.tid = tid, .process = process, .seen_at = now};
    if (!table->begun)
        read_usage(thread, &thread->usage);
    map_put(&process->threads, (u32)tid)->pointer = thread;
    map_put(&table->threads, (u32)tid)->pointer = thread;
    /* Marked as an exec, a new leader's name parts it from an earlier process with its pid. */
    name_thread(thread, name, table->begun && tid == process->pid, table->begun ? now : 0);
}

void table_list_threads(struct watched_process *process)
{
    struct pids tids = {0};
    proc_threads(process->pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        add_thread(process, tids.items[i]);
    pids_free(&tids);
}

/* A new process may be gone before it is sampled, so its memory is opened only then. */
static void add_process(struct table *table, pid_t pid)
{
    struct proc_stat stat;
    if (proc_stat(pid, &stat) < 0 || !proc_stat_alive(&stat) || stat.kernel_thread)
        return;
    struct watched_process *process = xcalloc(1, sizeof *process);
    *process = (struct watched_process){.pid = pid,
                                        .parent = stat.parent,
                                        .table = table,
                                        .forked_only = stat.forked_only,
                                        .born_at = table->begun ? monotonic_ns() : 0,
                                        .space = {.pid = pid, .memory = -1},
                                        .pool_cpu = stat.cpu};
    map_put(&table->processes, (u32)pid)->pointer = process;
    table_read_clock(process);
    table_list_threads(process);
    if (!table->begun)
        space_open(&process->space, table->output, pid, 0);
}

static void note_modes(struct busy_thread *busy, const struct proc_stat *stat, u64 now)
{
    u64 user_ticks = stat->cpu_ticks - stat->system_ticks;
    double user = (double)(user_ticks - busy->user_ticks);
    double system = (double)(stat->system_ticks - busy->system_ticks);
    if (system > 0 || !busy->called_at)
        busy->called_at = now;
    busy->user_lately += user;
    busy->system_lately += system;
    double excess = MAX((busy->user_lately + busy->system_lately) / LATELY_TICKS, 1);
    busy->user_lately /= excess;
    busy->system_lately /= excess;
    busy->user_ticks = user_ticks;
    busy->system_ticks = stat->system_ticks;
}

bool table_makes_calls(const struct watched_thread *thread)
{
    u64 called_at = thread->busy->called_at;
    return !called_at || called_at + LATELY_MS * NS_PER_MS > thread->seen_at;
}

static int follow_exec(struct watched_thread *thread, u64 now)
{
    struct watched_process *process = thread->process;
    char name[PROC_COMM_SIZE];
    struct comm_record comm = {process->pid, process->pid, true, name};
    if (proc_comm(process->pid, name) == 0)
        output_comm(process->table->output, &comm, now);
    MAP_EACH(slot, &process->threads)
    {
        ((struct watched_thread *)slot->pointer)->comm[0] = 0;
    }
    return space_open(&process->space, process->table->output, thread->tid, now);
}

int table_inspect(struct watched_thread *thread, struct proc_stat *stat)
{
    struct watched_process *process = thread->process;
    int status = proc_thread_stat(process->pid, thread->tid, stat);
    if (status < 0 || stat->state == 'Z' || stat->state == 'X')
        return -ESRCH;
    u64 now = monotonic_ns();
    thread->cpu = stat->cpu;
    if (thread->busy)
        note_modes(thread->busy, stat, now);
    /* After a vfork the old memory lives on, in the parent. Only a leader's flag tells. */
    bool leads = thread->tid == process->pid;
    bool executed = leads && process->forked_only && !stat->forked_only;
    if (leads)
        process->forked_only = stat->forked_only;
    if ((executed || !space_is_current(&process->space)) && (status = follow_exec(thread, now)) < 0)
        return status;
    if (strncmp(stat->comm, thread->comm, sizeof thread->comm - 1) != 0)
        name_thread(thread, stat->comm, false, now);
    space_poll(&process->space, process->table->output, thread->tid, stat->virtual_size);
    return 0;
}

void table_add_busy(struct watched_thread *thread, bool forced)
{
    struct table *table = thread->process->table;
    if (thread->busy)
        return;
    if (table->busy_count == TABLE_BUSY_MAX) {
        struct watched_thread *least = NULL;
        for (size_t i = 0; i < table->busy_count; i++)
            if (!table->busy[i]->attached && (!least || table->busy[i]->recent < least->recent))
                least = table->busy[i];
        if (!least || (!forced && least->recent * 2 >= thread->recent))
            return;
        table_remove_busy(least);
    }
    thread->busy = xcalloc(1, sizeof *thread->busy);
    thread->busy->usage_fd = open_file(thread, "schedstat");
    thread->busy->switch_fd = open_file(thread, "sched");
    struct last_switch last;
    if (schedstat_read_switch(thread->busy->switch_fd, &last))
        thread->busy->blocks = last.blocks;
    table->busy[table->busy_count++] = thread;
}

void table_remove_busy(struct watched_thread *thread)
{
    struct table *table = thread->process->table;
    struct busy_thread *busy = thread->busy;
    if (!busy)
        return;
    size_t at = 0;
    while (table->busy[at] != thread)
        at++;
    table->busy[at] = table->busy[--table->busy_count];
    /* What a thread did for long is not what the pool does. */
    if (busy->ledger.unseen < 0 || thread->process->threads.count == 1)
        thread->process->pool.unseen += busy->ledger.unseen;
    close_file(&busy->usage_fd);
    close_file(&busy->switch_fd);
    free(busy);
    thread->busy = NULL;
}

static void search(struct table *table)
{
    const struct pids *pids = &table->members.pids;
    members_scan(&table->members);
    for (size_t i = 0; i < pids->count; i++)
        if (!map_find(&table->processes, (u32)pids->items[i]))
            add_process(table, pids->items[i]);
}

void table_search(struct table *table)
{
    u64 since = monotonic_ns() - table->searched_at;
    /* A tree grows only when one of its processes runs. */
    if (table->members.target->kind == TARGET_PIDS && table->active_at < table->searched_at)
        return;
    bool overdue = since >= SEARCH_PAUSE_MAX_MS * NS_PER_MS;
    if (!overdue && since < table->search_cost * SEARCH_PAUSE)
        return;
    u64 newest = kernel_newest_pid(table->load_fd);
    if (!overdue && newest && newest == table->last_pid)
        return;
    u64 began = own_cpu_ns();
    table->last_pid = newest;
    search(table);
    table->search_cost = own_cpu_ns() - began;
    table->searched_at = monotonic_ns();
}

/* Each process takes a descriptor. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

void table_begin(struct table *table, const struct target *target, struct output *output)
{
    raise_descriptor_limit();
    *table = (struct table){.members.target = target, .output = output};
    table->load_fd = kernel_open_load();
    search(table);
    table->begun = true;
}

static void free_thread(struct watched_thread *thread)
{
    struct table *table = thread->process->table;
    table_remove_busy(thread);
    map_remove(&table->threads, (u32)thread->tid);
    free(thread);
}

static void write_exit(const struct watched_thread *thread)
{
    pid_t pid = thread->process->pid;
    struct task_record task = {pid, pid, thread->tid, thread->tid, monotonic_ns()};
    output_task(thread->process->table->output, PERF_RECORD_EXIT, &task);
}

void table_remove_thread(struct watched_thread *thread)
{
    write_exit(thread);
    map_remove(&thread->process->threads, (u32)thread->tid);
    free_thread(thread);
}

static void free_process(struct watched_process *process)
{
    MAP_EACH(slot, &process->threads)
    {
        free_thread(slot->pointer);
    }
    map_free(&process->threads);
    space_close(&process->space);
    free(process);
}

void table_remove_process(struct watched_process *process)
{
    MAP_EACH(slot, &process->threads)
    {
        write_exit(slot->pointer);
    }
    map_remove(&process->table->processes, (u32)process->pid);
    free_process(process);
}

void table_free(struct table *table)
{
    MAP_EACH(slot, &table->processes)
    {
        free_process(slot->pointer);
    }
    map_free(&table->processes);
    map_free(&table->threads);
    members_free(&table->members);
    close_file(&table->load_fd);
}
