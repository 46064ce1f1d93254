/* Which samples a view is of. The strings are borrowed; NULL keeps everything. */
#pragma once

#include "base/msg.h"
#include "report/profile/profile.h"
#include "report/profile/range.h"

struct profile_filter {
    const char *processes;  /* names or pids, with commas between */
    const char *threads;    /* names or tids */
    const char *containers; /* the fronts of ids */
    struct range range;
};

bool filter_keeps_all(const struct profile_filter *filter);
bool filter_wants(const struct profile_filter *filter, const struct profile *profile,
                  const struct profile_source *source);
/* Warns where a name was longer than the kernel keeps, and so may have taken other threads. */
void filter_warn_of_cut_names(const struct profile_filter *filter, const struct profile *profile);
/* Says why nothing is left, and what there is to choose from. Returns a negative errno. */
int filter_explain(const struct profile_filter *filter, const struct profile *profile,
                   struct error *err);
