/* Inside profile: what each sample weighs. A sample adds an amount to its row, as a rule its
 * period, and only the whole trace tells how much of that makes one unit of weight. */
#pragma once

#include "base/msg.h"
#include "report/profile/profile.h"

/* For one trace. Start with only `weighing` set. */
struct weigher {
    enum weighing weighing;
    struct totals *by_source;
    size_t capacity;
    u64 spare_ns[STATE_COUNT]; /* what rounding to microseconds has left over */
};

/* Counts the sample, and returns its amount. */
u64 weigher_add(struct weigher *weigher, const struct profile *profile,
                const struct profile_sample *sample);
/* After the last sample of the profile's last trace: sets the scales of its sources, its totals,
 * and the profile's types. `shown` is by event. Fails if an earlier trace has another unit. */
int weigher_settle(struct weigher *weigher, struct profile *profile, const bool *shown,
                   struct error *err);
/* Scales the sources of events that are not shown, and have one name, which is the profile's
 * string. */
void weigher_add_alternative(struct weigher *weigher, struct profile *profile, const bool *events,
                             const char *name);
void weigher_free(struct weigher *weigher);
