/* Reads the one-line files and the folders of sysfs, tracefs and /proc. The caller frees results.
 */
#pragma once

#include <sched.h>

#include "base/base.h"

/* The first line of the file at the formatted path, or NULL. */
char *pmu_read_line(const char *format, ...) PRINTF(1, 2);
/* The number in /proc/sys/kernel/NAME, or `otherwise`. */
long pmu_sysctl(const char *name, long otherwise);
/* The number after "KEY:" in /proc/PID/status, where 0 is this process; or `otherwise`. */
u64 pmu_status_field(int pid, const char *key, int base, u64 otherwise);
void pmu_online_cpus(cpu_set_t *cpus);

/* A folder's entries in natural order, without those that begin with a dot. */
struct pmu_names {
    char **list;
    size_t count;
};

/* Empty if the folder cannot be read. */
struct pmu_names pmu_read_names(const char *folder, const char *subfolder);
void pmu_names_free(struct pmu_names *names);
/* The entry that is the same name (see pmu_same_name), or NULL. */
char *pmu_find_name(const char *folder, const char *subfolder, const char *name);
