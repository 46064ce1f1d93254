/* Watches the headroom and the collector's own use, and says when it must give way. */
#pragma once

#include "record/budget/budget.h"

enum ruling {
    RULING_GO_ON,
    RULING_GIVE_WAY, /* by one step: a smaller snapshot, or half the rate */
    RULING_STOP,
};

/* How fast a figure rises, over the last half second to a second. Zero is empty. */
struct trend {
    u64 time[2];
    u64 value[2];
};

/* The caller fills the first part and zeroes the rest. */
struct governor {
    struct budget_request request;
    u64 rings;
    bool can_give_way;

    struct limits limits;
    struct pids jobs;
    bool in_memory;
    double cpu_percent;
    u64 began, checked, stepped;
    u64 cpu_ns, cpu_checked;
    s64 cpu_credit_ns;
    struct trend others; /* of the memory that is not ours */
    unsigned memory_steps, cpu_steps;

    u64 pause_ns;     /* until the next check */
    struct error why; /* of the last ruling */
};

/* The collector is `driver` and its children, but for those among `target`. */
void governor_begin(struct governor *governor, pid_t driver, const struct pids *target);
/* While recording. It stops early enough for what was recorded to be saved. */
enum ruling governor_check(struct governor *governor);
/* While saving: go on or stop. */
enum ruling governor_check_saving(struct governor *governor);
void governor_free(struct governor *governor);
