#include "report/verdict/shares.h"

#include <stdlib.h>

struct event_shares {
    u64 samples;
    double periods;
    double *tallies;
    size_t capacity;
};

void shares_add_sample(struct shares *shares, size_t event, u64 period)
{
    if (event >= shares->capacity)
        GROW(shares->events, shares->capacity, event + 1);
    shares->events[event].samples++;
    shares->events[event].periods += (double)MAX(period, 1);
}

void shares_add_to(struct shares *shares, size_t tally, size_t event, u64 period)
{
    struct event_shares *sums = &shares->events[event];
    if (tally >= sums->capacity)
        GROW(sums->tallies, sums->capacity, tally + 1);
    sums->tallies[tally] += (double)MAX(period, 1);
}

double shares_weight(const struct shares *shares, size_t tally)
{
    double weight = 0;
    for (size_t i = 0; i < shares->capacity; i++) {
        const struct event_shares *sums = &shares->events[i];
        if (tally < sums->capacity)
            weight += sums->tallies[tally] / sums->periods * (double)sums->samples;
    }
    return weight;
}

void shares_free(struct shares *shares)
{
    for (size_t i = 0; i < shares->capacity; i++)
        free(shares->events[i].tallies);
    free(shares->events);
}
