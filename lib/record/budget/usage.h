/* What the collector itself uses now. */
#pragma once

#include "os/procfs.h"

/* Replaces `jobs` with the driver's children, less those of the target. */
void usage_find_jobs(pid_t driver, const struct pids *target, struct pids *jobs);
/* The pages that the kernel cannot take back from them, in bytes. */
u64 usage_memory(const struct pids *jobs);
u64 usage_cpu_ns(const struct pids *jobs);
/* The room that a file takes, or a folder with all below it. */
u64 usage_files(const char *path);
