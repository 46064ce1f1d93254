/* What a trigger can watch in a target, from the kernel's accounts. */
#pragma once

#include "os/members.h"
#include "record/audit/accounts.h"

enum {
    GAUGE_READINGS = 8
};

enum gauge {
    GAUGE_CPU = 1,
    GAUGE_RSS = 2,
    GAUGE_THROTTLED = 4,
    GAUGE_ENDED = 8,
};

/* A rate is taken over this long. */
#define GAUGE_SPAN_NS NS_PER_SECOND

struct gauge_reading {
    u64 time;
    u64 cpu_ns;
    bool has_quota;
    u64 periods, throttled;
};

/* Zero but for `members.target` to begin. It owns everything here. */
struct gauges {
    struct members members;
    struct accounts accounts;
    struct gauge_reading readings[GAUGE_READINGS]; /* the newest first */
    char *quota_folder;                            /* of the tightest CPU quota; or NULL */
    size_t next_placed;
    struct pids heads; /* of the process trees */
    bool occupied;     /* the target has a living process */
    bool ended;        /* it, or one of its heads, did so since the reading before */
};

/* Takes a reading for a set of gauges. Call it a few times in each span. */
void gauges_read(struct gauges *gauges, unsigned wanted);
void gauges_free(struct gauges *gauges);

double gauge_cpu(const struct gauges *gauges);       /* percent of one core */
double gauge_rss(const struct gauges *gauges);       /* bytes, summed over the processes */
double gauge_throttled(const struct gauges *gauges); /* percent of the quota's periods */
double gauge_ended(const struct gauges *gauges);     /* 1 or 0 */
