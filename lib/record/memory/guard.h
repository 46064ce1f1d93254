/* Decides when probes may be on, so that the time which the target spends in them stays under a
 * share of the time that passes, less that in which it waits for a CPU. It is a token bucket, in
 * nanoseconds. */
#pragma once

#include "os/procfs.h"

enum {
    GUARD_PERCENT_USUAL = 10,
};

struct guard {
    double share; /* 1 or more for no limit */
    s64 credit;
    s64 advance; /* lent at the start, and taken back once it is spent */
    u64 counted_until;
    struct proc_schedstat seen;
    double ran, queued; /* lately */
    bool is_on;
};

struct guard guard_new(u64 percent, u64 now);
/* Takes the totals of the target's threads, several times a second. */
void guard_see_runs(struct guard *guard, struct proc_schedstat runs);
/* Takes what the probes have cost since the last call, and returns whether they may be on. */
bool guard_charge(struct guard *guard, u64 cost, u64 now);
