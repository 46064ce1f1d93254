/* The trigger that made a flight recorder save, from the fact "TIME UTC CONDITION CAUSE". */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "base/base.h"

struct firing {
    u64 time; /* on the samples' clock */
    char utc[32];
    char condition[64];
    char cause[128];
};

/* False for NULL too. */
static inline bool firing_parse(const char *fact, struct firing *firing)
{
    return fact && sscanf(fact, "%" SCNu64 " %31s %63s %127[^\n]", &firing->time, firing->utc,
                          firing->condition, firing->cause) == 4;
}
