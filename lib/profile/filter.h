/* Which samples a view is of. The strings are borrowed; NULL keeps everything. */
#pragma once

#include "base/msg.h"
#include "profile/profile.h"

struct profile_filter {
    const char *processes;  /* names or pids, with commas between */
    const char *threads;    /* names or tids */
    const char *containers; /* the fronts of ids */
    u64 from;               /* nanoseconds after the first sample */
    u64 to;                 /* 0 for the end */
};

/* "1.5-3", "2-" or "-4", in seconds. */
bool filter_parse_range(struct profile_filter *filter, const char *text);
bool filter_wants(const struct profile_filter *filter, const struct profile *profile,
                  const struct profile_source *source);
/* Cuts a span of time, counted from the first sample, to the range. False if none is left. */
bool filter_clip(const struct profile_filter *filter, s64 *start, u64 *length);
/* Says why nothing is left, and what there is to choose from. Returns a negative errno. */
int filter_explain(const struct profile_filter *filter, const struct profile *profile,
                   struct error *err);
