/* What the collector may use, worked out before it starts from the limits that it lives under. */
#pragma once

#include "base/msg.h"
#include "base/units.h"
#include "os/limits.h"
#include "os/target.h"

/* Left for the target, whatever happens. */
#define BUDGET_MEMORY_RESERVE (4 * MB)
#define BUDGET_PIDS_RESERVE 3

#define BUDGET_ELSEWHERE                                                                           \
    "run it outside that limit: 'kubectl collect POD --ephemeral', or 'collect start --container " \
    "ID' on the host; or raise the limit"

/* Zero is no wish of the user's. */
struct budget_request {
    u64 max_memory;
    double max_cpu;     /* percent of one core */
    const char *folder; /* where the recording is to lie; may be NULL */
    u64 extra_jobs;     /* processes beside the usual ones */
    bool saving_only;
};

/* Each size is 0 where the usual one fits. */
struct budget {
    u64 backlog; /* what a stage may hold for a slow reader */
    u64 rings;   /* all of the kernel's rings together */
    u64 store;   /* the symbols in the work folder */
    u64 logs;    /* what a runtime that we woke may write */
    u64 rate;    /* samples a second */
    bool lean;   /* save one step after the other */
    bool watch_saving;
};

/* -ENOMEM or -EAGAIN where there is no room: `err` then names the limit. */
int budget_make(const struct budget_request *request, const struct target *target,
                struct budget *budget, struct error *err);

/* The percentage of a core that the collector may use, or 0 for any. */
double budget_cpu(const struct budget_request *request, const struct limits *limits);
/* Whether files there are held in memory. */
bool budget_is_in_memory(const char *folder);
