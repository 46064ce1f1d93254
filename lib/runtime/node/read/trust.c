/* Whether what is in memory now was there at the time of the sample. To be replaced in between,
 * code must fall out of use, be collected, and have its room given to other code. */
#include "runtime/node/read/v8.h"

enum {
    WALKS_BEFORE_TRUST = 25
};

#define DISTRUST (2 * NS_PER_SECOND)
/* Where code is being lost, a closure and its code can both be replaced in tens of milliseconds. */
#define CONFIRMATION_LAG_MAX (18 * NS_PER_MS)
/* Evaluated code dies with its closures, and its successor is made in the same order, and so at the
 * same addresses. That takes little more than one collection. */
#define EVALUATED_LAG_MAX (5 * NS_PER_MS)
#define GRACE (20 * NS_PER_MS) /* for which code that has been in use is taken to stay */

void v8_sight(struct sighting *sighting, u64 stamp)
{
    sighting->last = monotonic_ns();
    if (sighting->stamp != stamp)
        sighting->first = sighting->last;
    sighting->stamp = stamp;
}

/* The first samples are read late. That nothing was lost says little until they cover as much time
 * as they lag behind. */
void v8_count_walk(struct reading *reading)
{
    struct v8 *v8 = v8_of(reading);
    if (!v8->walks++)
        v8->first_walk = reading->time;
    if (!v8->has_history && v8->walks > WALKS_BEFORE_TRUST)
        v8->has_history = 2 * reading->time > v8->first_walk + monotonic_ns();
}

bool v8_is_calm(const struct reading *reading)
{
    const struct v8 *v8 = v8_of(reading);
    return v8->has_history && reading->time > v8->last_loss + DISTRUST;
}

bool v8_is_stale(const struct reading *reading, const struct sighting *sighting)
{
    if (!v8_is_calm(reading))
        return sighting->last < reading->time;
    return !reading->memory.gone && sighting->last + GRACE < reading->time;
}

bool v8_spans_sample(const struct reading *reading, const struct sighting *sighting)
{
    return sighting->first <= reading->time;
}

bool v8_closure_confirms(struct reading *reading, const struct sighting *sighting, u64 shared)
{
    if (sighting->first < reading->time + EVALUATED_LAG_MAX)
        return true;
    return (reading->time > v8_of(reading)->last_loss + DISTRUST ||
            sighting->first < reading->time + CONFIRMATION_LAG_MAX) &&
           !v8_is_evaluated(reading, shared);
}

void v8_note_loss(struct reading *reading, const struct sighting *old)
{
    if (!reading->memory.gone && (!old || old->last + DISTRUST > reading->time))
        v8_of(reading)->last_loss = monotonic_ns();
}
