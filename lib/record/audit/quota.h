/* How often the CPU quota of a target's cgroups, or of those above them, held it back. */
#pragma once

#include "os/cgroup.h"

enum {
    THROTTLED_SPANS_MAX = 256
};

struct throttling {
    u64 periods; /* in which the group had work */
    u64 throttled;
    u64 ns;
};

/* Between readings that showed throttling. When it is full, the nearest two are joined. */
struct throttled_spans {
    struct span {
        u64 begin, end;
    } items[THROTTLED_SPANS_MAX];
    size_t count;
};

void throttled_spans_add(struct throttled_spans *spans, u64 begin, u64 end);
void throttling_note(u64 millicores, struct throttling counts, const struct throttled_spans *spans,
                     const char *folder);

struct quota_group;

/* Zero is empty. It owns everything in it. */
struct quotas {
    struct quota_group *groups;
    size_t count;
    size_t capacity;
    /* At each reading, what the group that was throttled most has added; and the last such group.
     */
    struct throttling sum;
    u64 millicores;
    const char *folder;
};

/* Watches that group and those above it, from now on. */
void quotas_watch(struct quotas *quotas, struct cgroup_place *place);
void quotas_read(struct quotas *quotas);
/* Notes the facts of the group that was throttled most, if one has a quota. */
void quotas_note(const struct quotas *quotas);
void quotas_free(struct quotas *quotas);
