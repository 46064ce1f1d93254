/* Reads the one-line files and the folders of sysfs and tracefs. The caller frees results. */
#pragma once

#include <sched.h>

#include "base/base.h"

/* The first line of the file at the formatted path, or NULL. */
char *pmu_read_line(const char *format, ...) PRINTF(1, 2);
/* A container may be shown a list that omits the CPUs it runs on, so those are added. */
void pmu_online_cpus(cpu_set_t *cpus);
/* Adds those on which a thread may run. */
void pmu_add_cpus_of(pid_t tid, cpu_set_t *cpus);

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
