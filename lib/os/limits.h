/* The limits above a process: those of its cgroups, v1 and v2, of their ancestors, and the
 * machine's own memory. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

enum resource {
    RESOURCE_MEMORY, /* in bytes */
    RESOURCE_PIDS,
    RESOURCE_CPU, /* in thousandths of a core */
};

struct limit {
    enum resource resource;
    char *folder;     /* its cgroup's; NULL for the machine's memory */
    const char *file; /* that sets it: "pids.max" */
    bool unified;
    u64 most;
};

/* Zero is empty. It owns the folders. */
struct limits {
    struct limit *items;
    size_t count;
    size_t capacity;
};

void limits_read(pid_t pid, struct limits *limits);
void limits_free(struct limits *limits);

struct headroom {
    u64 spare;                 /* UINT64_MAX with no limit */
    const struct limit *limit; /* the tightest, inside the list; or NULL */
};

/* What is left now. Memory that the kernel can take back, such as clean file pages, counts as left.
 * A CPU quota is given whole. */
struct headroom limits_headroom(const struct limits *limits, enum resource resource);

/* "memory.max of '/sys/fs/cgroup' (128 MB)". The caller frees it. */
NEVER_NULL char *limit_describe(const struct limit *limit);
