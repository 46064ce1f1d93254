/* Opens and reads the counters. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "pmu/files.h"
#include "pmu/open.h"
#include "pmustat.h"
#include "procfs/identity.h"

struct opener {
    struct pmustat_table *table;
    const struct target *target;
    const char *label; /* the target, as its rows call it */
    int cgroup_fd;     /* or -1 */
    size_t column;
    struct error *err;
};

static int socket_of(int cpu)
{
    char *line = pmu_read_line("/sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
    int socket = line ? (int)strtol(line, NULL, 10) : 0;
    free(line);
    return MAX(socket, 0);
}

static size_t find_cell(const struct opener *o, const char *target, int cpu)
{
    struct pmustat_table *t = o->table;
    size_t row = 0;
    while (row < t->row_count &&
           (t->rows[row].cpu != cpu || strcmp(t->rows[row].target, target) != 0))
        row++;
    if (row == t->row_count) {
        GROW(t->rows, t->row_capacity, ++t->row_count);
        t->rows[row] = (struct pmustat_row){xstrdup(target), cpu < 0 ? -1 : socket_of(cpu), cpu};
        t->cell_count += t->column_count;
        GROW(t->cells, t->cell_capacity, t->cell_count);
    }
    return row * t->column_count + o->column;
}

static int refuse(struct opener *o, enum pmu_status status, const struct error *why)
{
    fail(o->err, EINVAL, "cannot count '%s': %s: %s", o->table->columns[o->column].name,
         pmu_status_name(status), why->text);
    error_fix(o->err, "%s", why->fix);
    return -EINVAL;
}

/* Root with no capabilities may not measure another user's thread, but may become that user. */
static int open_on_thread(const struct perf_event_attr *attr, pid_t tid)
{
    struct identity own;
    int fd = pmu_open(attr, tid, -1, -1, 0);
    if (fd != -EACCES || identity_assume(tid, IDENTITY_WHOLE, &own) <= 0)
        return fd;
    fd = pmu_open(attr, tid, -1, -1, 0);
    identity_restore(&own);
    return fd;
}

/* `pid` is -1 for a CPU, which `cgroup_fd` may confine. A thread that has ended is passed over. */
static int add_counter(struct opener *o, const struct pmu_part *part, size_t cell, pid_t pid,
                       int cpu, int cgroup_fd)
{
    struct pmustat_table *t = o->table;
    struct perf_event_attr attr = part->attr;
    struct error why;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.sample_period = attr.freq = attr.precise_ip = 0;
    attr.inherit = pid > 0;
    int fd = pid > 0         ? open_on_thread(&attr, pid)
             : cgroup_fd < 0 ? pmu_open(&attr, -1, cpu, -1, 0)
                             : pmu_open(&attr, cgroup_fd, cpu, -1, PERF_FLAG_PID_CGROUP);
    bool was_named = o->target->kind == TARGET_PIDS;
    if (fd == -ESRCH || (fd == -EACCES && pid > 0 && !was_named))
        return 0;
    if (fd < 0)
        return refuse(o, pmu_explain_open(&attr, pid, cpu, fd, &why), &why);
    GROW(t->counters, t->counter_capacity, t->counter_count + 1);
    t->counters[t->counter_count++] = (struct pmustat_counter){
        .fd = fd,
        .cell = cell,
        .shares_time = pid > 0 && part != t->columns[o->column].probe.event.parts};
    t->cells[cell].used = true;
    return 0;
}

static int open_on_cpus(struct opener *o, const struct pmu_event *event, const char *label,
                        int cgroup_fd)
{
    cpu_set_t online;
    int result = 0;
    pmu_online_cpus(&online);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        for (size_t i = 0; result == 0 && CPU_ISSET(cpu, &online) && i < event->part_count; i++) {
            if (pmu_part_has_cpu(&event->parts[i], cpu))
                result =
                    add_counter(o, &event->parts[i], find_cell(o, label, cpu), -1, cpu, cgroup_fd);
        }
    }
    return result;
}

/* The threads are listed only once: a later one is counted by inheritance, and not twice. */
static int open_on_process(struct opener *o, const struct pmu_event *event, pid_t pid)
{
    struct pids threads = {0};
    char *number = xformat("%d", pid);
    size_t cell = find_cell(o, o->target->kind == TARGET_PIDS ? number : o->label, -1);
    int result = 0;
    proc_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        for (size_t j = 0; result == 0 && j < event->part_count; j++)
            result = add_counter(o, &event->parts[j], cell, threads.items[i], -1, -1);
    }
    pids_free(&threads);
    free(number);
    return result;
}

static int open_column(struct opener *o, const struct pids *processes)
{
    const struct pmu_event *event = &o->table->columns[o->column].probe.event;
    int result = 0;
    if (event->per_package)
        return open_on_cpus(o, event, "system", -1);
    if (!processes)
        return open_on_cpus(o, event, o->label, o->cgroup_fd);
    for (size_t i = 0; result == 0 && i < processes->count; i++)
        result = open_on_process(o, event, processes->items[i]);
    return result;
}

/* Whether the kernel can count the whole target on each CPU. */
static bool choose_cpus(struct opener *o)
{
    struct perf_event_attr modest = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    if (o->target->kind == TARGET_PIDS)
        return false;
    bool allowed = pmu_try_open(&modest, -1, MAX(sched_getcpu(), 0)) == 0;
    if (allowed && o->target->kind == TARGET_ALL)
        return true;
    if (allowed && o->target->cgroup && o->target->cgroup_perf_event)
        o->cgroup_fd = open(o->target->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (o->cgroup_fd >= 0)
        return true;
    msg_note("%s, so the processes that may be measured now, and their children, are counted",
             allowed ? "this cgroup has no perf_event controller"
                     : "whole CPUs may not be counted");
    if (o->target->kind == TARGET_ALL)
        o->label = "processes";
    return false;
}

int pmustat_open(struct pmustat_table *table, const struct target *target, struct error *err)
{
    const char *label = target->container ? target->container : target->cgroup;
    struct opener o = {table, target, label ? label : "system", -1, 0, err};
    struct pids processes = {0};
    int result = 0;
    for (; o.column < table->column_count; o.column++) {
        struct pmustat_column *column = &table->columns[o.column];
        if (pmu_probe(NULL, column->name, PMU_PROVE_COUNTS, &column->probe) != PMU_OK)
            return refuse(&o, column->probe.status, &column->probe.why);
    }
    bool by_cpu = choose_cpus(&o);
    if (!by_cpu)
        target_list(target, &processes);
    for (o.column = 0; result == 0 && o.column < table->column_count; o.column++)
        result = open_column(&o, by_cpu ? NULL : &processes);
    if (result == 0 && !table->counter_count)
        result = fail(err, ESRCH, "the target has no process that may be counted");
    if (o.cgroup_fd >= 0)
        close(o.cgroup_fd);
    pids_free(&processes);
    return result;
}

void pmustat_read(struct pmustat_table *table)
{
    for (size_t i = 0; i < table->cell_count; i++)
        table->cells[i].interval = (struct pmustat_totals){0};
    for (size_t i = 0; i < table->counter_count; i++) {
        struct pmustat_counter *counter = &table->counters[i];
        struct pmustat_totals now, *sum = &table->cells[counter->cell].interval;
        if (read(counter->fd, &now, sizeof now) != sizeof now) {
            sum->enabled++; /* a pinned event that lost its counter: wanted, and never run */
            continue;
        }
        sum->count += now.count - counter->last.count;
        sum->running += now.running - counter->last.running;
        sum->enabled += counter->shares_time ? 0 : now.enabled - counter->last.enabled;
        counter->last = now;
    }
}

void pmustat_close(struct pmustat_table *table)
{
    for (size_t i = 0; i < table->counter_count; i++)
        close(table->counters[i].fd);
    for (size_t i = 0; i < table->row_count; i++)
        free(table->rows[i].target);
    for (size_t i = 0; i < table->column_count; i++) {
        free(table->columns[i].name);
        pmu_event_free(&table->columns[i].probe.event);
    }
    free(table->counters);
    free(table->cells);
    free(table->rows);
    free(table->columns);
}
