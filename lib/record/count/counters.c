/* Opens and reads the counters. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/count/pmustat.h"
#include "record/pmu/access.h"
#include "record/pmu/files.h"
#include "record/pmu/open.h"

struct opener {
    struct pmustat_table *table;
    const struct target *target;
    const char *label; /* the target, as its rows call it */
    int cgroup_fd;     /* or -1 */
    size_t column;
    struct error *err;
    enum pmustat_layout layout;
    bool was_named; /* the process at hand, which then may not be passed over */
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
    cpu = o->layout == PMUSTAT_ONE_ROW ? -1 : cpu;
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
    int fd = pid > 0         ? pmu_open_on_thread(&attr, pid, -1)
             : cgroup_fd < 0 ? pmu_open(&attr, -1, cpu, -1, 0)
                             : pmu_open(&attr, cgroup_fd, cpu, -1, PERF_FLAG_PID_CGROUP);
    if (fd == -ESRCH || (fd == -EACCES && pid > 0 && !o->was_named))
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
    pid_t head = o->target->kind == TARGET_PIDS ? proc_nearest_in(&o->target->pids, pid) : pid;
    if (!head)
        return 0;
    o->was_named = pids_has(&o->target->pids, pid);
    char *number = xformat("%d", head);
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
    if (o->layout == (event->per_package ? PMUSTAT_ONE_ROW : PMUSTAT_PACKAGE_ROWS) ||
        (event->per_package && o->target->next))
        return 0;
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
    static bool told;
    if (o->target->kind == TARGET_PIDS)
        return false;
    bool allowed = pmu_try_open(&modest, -1, MAX(sched_getcpu(), 0)) == 0;
    if (allowed && o->target->kind == TARGET_ALL)
        return true;
    if (allowed && o->target->cgroup && o->target->cgroup_perf_event)
        o->cgroup_fd = open(o->target->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (o->cgroup_fd >= 0)
        return true;
    if (!told)
        msg_note("%s, so the processes that may be measured now, and their children, are counted",
                 allowed ? "this cgroup has no perf_event controller"
                         : "whole CPUs may not be counted");
    told = true;
    if (o->target->kind == TARGET_ALL)
        o->label = "processes";
    return false;
}

int pmustat_probe(struct pmustat_table *table, struct error *err)
{
    for (struct opener o = {table, .err = err}; o.column < table->column_count; o.column++) {
        struct pmustat_column *column = &table->columns[o.column];
        if (pmu_probe(NULL, column->name, PMU_PROVE_COUNTS, &column->probe) != PMU_OK)
            return refuse(&o, column->probe.status, &column->probe.why);
    }
    return 0;
}

static int add_link(struct pmustat_table *table, const struct target *link,
                    enum pmustat_layout layout, struct error *err)
{
    const char *label = link->container ? link->container : link->cgroup;
    struct opener o = {table, link, label ? label : "system", -1, 0, err, .layout = layout};
    struct target alone = *link;
    struct pids processes = {0};
    int result = 0;
    alone.next = NULL;
    bool by_cpu = layout == PMUSTAT_PACKAGE_ROWS || choose_cpus(&o);
    if (!by_cpu)
        target_members(&alone, &processes);
    for (; result == 0 && o.column < table->column_count; o.column++)
        result = open_column(&o, by_cpu ? NULL : &processes);
    if (o.cgroup_fd >= 0)
        close(o.cgroup_fd);
    pids_free(&processes);
    return result;
}

int pmustat_add(struct pmustat_table *table, const struct target *target,
                enum pmustat_layout layout, struct error *err)
{
    int result = 0;
    for (; result == 0 && target; target = target->next)
        result = add_link(table, target, layout, err);
    if (result == 0 && !table->counter_count && layout == PMUSTAT_ALL_ROWS)
        result = fail(err, ESRCH, "the target has no process that may be counted");
    return result;
}

void pmustat_credit_clocks(struct pmustat_table *table, u64 ns)
{
    for (size_t i = 0; table->row_count && i < table->column_count; i++)
        if (pmu_attr_is_clock(&table->columns[i].probe.event.parts[0].attr))
            table->cells[i].credit = ns;
}

void pmustat_read(struct pmustat_table *table)
{
    for (size_t i = 0; i < table->cell_count; i++)
        table->cells[i] = (struct pmustat_cell){.used = table->cells[i].used,
                                                .interval.count = table->cells[i].credit};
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

void pmustat_close_counters(struct pmustat_table *table)
{
    for (size_t i = 0; i < table->counter_count; i++)
        close(table->counters[i].fd);
    for (size_t i = 0; i < table->row_count; i++)
        free(table->rows[i].target);
    free(table->counters);
    free(table->cells);
    free(table->rows);
}

void pmustat_close(struct pmustat_table *table)
{
    pmustat_close_counters(table);
    for (size_t i = 0; i < table->column_count; i++) {
        free(table->columns[i].name);
        pmu_event_free(&table->columns[i].probe.event);
    }
    free(table->columns);
}
