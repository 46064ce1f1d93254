/* Sums samples as the profile weighs them: each in proportion to its period, with every event's
 * total still its number of samples. A tally is any small number of the caller's. */
#pragma once

#include "base/base.h"

struct event_shares;

/* Zero is empty. */
struct shares {
    struct event_shares *events;
    size_t capacity;
};

/* Counts a sample in the whole. */
void shares_add_sample(struct shares *shares, size_t event, u64 period);
/* Counts it in a tally as well. */
void shares_add_to(struct shares *shares, size_t tally, size_t event, u64 period);
/* In samples. */
double shares_weight(const struct shares *shares, size_t tally);
void shares_free(struct shares *shares);
