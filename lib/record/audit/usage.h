/* The CPU time of a cgroup target, from the group's own counter, which misses no process. */
#pragma once

#include "os/target.h"
#include "record/audit/accounts.h"

/* It owns the folder, which is NULL where no counter covers exactly the target. */
struct usage {
    char *folder;
    bool unified;
    struct cpu_time first, last;
    u64 read_at;
};

void usage_begin(struct usage *usage, const struct target *target);
/* False once the group is gone. */
bool usage_read(struct usage *usage);
struct cpu_time usage_total(const struct usage *usage);
void usage_free(struct usage *usage);
