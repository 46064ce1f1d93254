/* Turns an event's name, in perf's or libpfm4's spelling, into what perf_event_open takes.
 * Resolving only reads sysfs and tracefs: it opens no event and mounts nothing. */
#pragma once

#include <linux/perf_event.h>
#include <sched.h>
#include <sys/types.h>

#include "base/msg.h"

#define PMU_NAME_LIMIT 1024

/* An event on one PMU. A hybrid CPU has a part for each kind of core, and an uncore event has one
 * for each box. */
struct pmu_part {
    char pmu[64];
    /* Holds size, type, the configs, the breakpoint fields, and what the name's modifiers set
     * (exclude_*, precise_ip, pinned, exclusive) or its period= or freq= term. The rest is zero. */
    struct perf_event_attr attr;
    bool some_cpus; /* it may be opened only on `cpus` */
    cpu_set_t cpus;
};

/* Owns its pointers until pmu_event_free. */
struct pmu_event {
    char *encoding; /* what `perf -e` takes; pmu_resolve takes it too */
    char modifiers[16];
    char unit[32]; /* of count * scale; may be empty */
    double scale;
    bool hardware;    /* it needs a counter, which someone else may hold */
    bool count_only;  /* it cannot sample */
    bool per_package; /* it counts for a whole package, and never for one process */
    struct pmu_part *parts;
    size_t part_count;
};

/* `root` is the folder that holds sys/, or NULL for this machine. Fails with -ENOENT for a name
 * that is unknown or malformed (the fix has the nearest names), -ENODEV for a known name whose PMU
 * is absent, and -EACCES when tracefs cannot be read. */
int pmu_resolve(const char *root, const char *name, struct pmu_event *event, struct error *err);
void pmu_event_free(struct pmu_event *event);

/* Adds perf's modifier letters, such as "u", to the attrs and the encoding. */
void pmu_event_modify(struct pmu_event *event, const char *letters);
/* Whether it still counts something with "u" added, and its name did not choose a side. */
bool pmu_event_allows_user_only(const struct pmu_event *event);

/* The length of the first name in a comma-separated list; a comma in pmu/.../ does not end it. */
size_t pmu_name_length(const char *list);

/* Its periods are nanoseconds of CPU time. */
static inline bool pmu_attr_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static inline bool pmu_part_has_cpu(const struct pmu_part *part, int cpu)
{
    return !part->some_cpus || CPU_ISSET(cpu, &part->cpus);
}

/* perf_event_open with PERF_FLAG_FD_CLOEXEC added. A descriptor, or a negative errno. */
int pmu_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
             unsigned long flags);
