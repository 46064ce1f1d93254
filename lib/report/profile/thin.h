/* Keeps a profile's rows within a size. A stack that has a row is always counted. Once rows grow
 * too large, only some new stacks get one, and each of those carries the weight of the ones passed
 * over before it. So totals hold, and no stack is favoured. Set `size_max`, and zero the rest. */
#pragma once

#include "report/profile/profile.h"

struct thinner {
    size_t size_max; /* in bytes; 0 for no limit */
    size_t size;
    struct {
        double seen; /* the amounts of all samples with new stacks */
        double count;
        u64 passed_over;
    } by_state[STATE_COUNT];
};

/* For a sample whose stack has no row: the amount to give one, or 0 to pass it over. */
u64 thinner_admit(struct thinner *thinner, struct profile *profile,
                  const struct profile_sample *sample, u64 amount);
