/* Judges whether any function takes more than it did in a base: the check that a CI job runs. */
#pragma once

#include <jansson.h>

#include "base/msg.h"
#include "report/profile/profile.h"

struct rise_limit {
    double percent;
    bool by_share; /* each side is scaled to its own whole, and not both to the base's */
};

enum rise_result {
    RISE_PASS,
    RISE_FAIL,
    RISE_INCOMPARABLE,
};

enum {
    RISE_CALLERS_MAX = 8
};

/* A function's total, with its callees'. Rises and noise are percentages of the base's whole. */
struct riser {
    u32 function;
    double amount[2]; /* in the trace, and in the base */
    double rise;
    double noise; /* how much of a rise the luck of sampling could give */
    bool is_over; /* by more than its noise */

    /* Set for one that explains a failure. */
    double explains;               /* the rise that no deeper such function accounts for */
    u32 callers[RISE_CALLERS_MAX]; /* on the stack that rose most, the nearest first */
    size_t caller_count;
};

/* It owns `risers`, and borrows the profile's functions. */
struct rise {
    enum rise_result result;
    struct error why; /* the traces cannot be compared */
    struct rise_limit limit;
    enum value_unit unit; /* of the amounts */
    double wholes[2];
    bool is_even;         /* the whole rose, and no share did */
    struct riser *risers; /* the greatest rise first */
    size_t count;
};

/* The profile holds one trace and one base. */
void rise_judge(struct rise *rise, const struct profile *profile, struct rise_limit limit);
void rise_free(struct rise *rise);

/* Fails unless the two traces measure one thing, and equally well. */
int rise_check_traces(const struct profile *profile, struct rise_limit limit, struct error *err);

void rise_put_text(struct buf *out, const struct rise *rise, const struct profile *profile);
/* A new reference. */
json_t *rise_json(const struct rise *rise, const struct profile *profile);
