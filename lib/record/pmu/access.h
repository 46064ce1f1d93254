/* Where events may be opened: on whole CPUs, and on other users' threads. */
#pragma once

#include "os/target.h"
#include "record/pmu/explain.h"

/* The online CPUs, and any other on which the target may run. */
void pmu_target_cpus(const struct target *target, cpu_set_t *cpus);

enum pmu_status pmu_try_whole_cpu(struct error *why);
/* `*as_owner`: not by us, but once we become its user. */
enum pmu_status pmu_try_process(pid_t pid, bool *as_owner, struct error *why);

/* pmu_open. Root with no capabilities may not measure another user's thread, so it becomes that
 * user for the call. */
int pmu_open_on_thread(const struct perf_event_attr *attr, pid_t tid, int cpu);
