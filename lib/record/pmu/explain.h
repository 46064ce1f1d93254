/* Says why the kernel refused an event. An errno has several causes, so these gather evidence:
 * they read /proc and try smaller requests. They change nothing. */
#pragma once

#include "record/pmu/event.h"

enum pmu_status {
    PMU_OK,
    PMU_UNKNOWN_EVENT,
    PMU_NO_PMU,
    PMU_SECCOMP,
    PMU_PARANOID, /* perf_event_paranoid, with the capability missing or in a user namespace */
    PMU_BUSY,
    PMU_MEMLOCK,
    PMU_DENIED,      /* a security module, or a process that we may not trace */
    PMU_UNSUPPORTED, /* the PMU is there and lacks this event or setting */
    PMU_NO_TRACEFS,
    PMU_NO_TARGET,
    PMU_NO_FILES,
    PMU_NO_SAMPLES,
    PMU_FAILED,
};

/* The word that `pmuprobe check` prints, which is also the code of the matching problem. */
const char *pmu_status_name(enum pmu_status status);

/* Each puts the cause in why->text and the fix in why->fix. `error` is an errno of either sign. */

/* For a failed pmu_open. With PERF_FLAG_PID_CGROUP, give -1 as `pid`. */
enum pmu_status pmu_explain_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int error,
                                 struct error *why);
/* For a failed mmap of a ring of `size` bytes. */
enum pmu_status pmu_explain_mmap(size_t size, int error, struct error *why);
/* For an event that opened and got no counter. Names the holders in sight, but not `except`. */
enum pmu_status pmu_explain_busy(pid_t except, struct error *why);
