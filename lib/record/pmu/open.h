/* Small requests to perf_event_open, whose answers are evidence. */
#pragma once

#include "record/pmu/event.h"

/* The errno with which something answers in the kernel's place, or 0 if the call gets through. */
int pmu_open_intercepted(void);
/* Opens and closes again. 0 or a negative errno. */
int pmu_try_open(const struct perf_event_attr *attr, pid_t pid, int cpu);
/* The least that can be asked for: an event that counts only in user space. */
struct perf_event_attr pmu_modest_attr(u32 type, u64 config);
