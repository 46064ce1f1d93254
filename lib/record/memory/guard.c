#include "record/memory/guard.h"

/* The rest is for what cannot be counted: a late look, and the caches that a trap empties. */
#define SHARE_SPENT 0.6
#define KEPT_OF_PAST 0.9
/* At a share of 10%; they grow with it. */
#define ADVANCE (80 * NS_PER_MS)
#define CREDIT_MAX (250 * NS_PER_MS)
#define SLICE (40 * NS_PER_MS)

static s64 scaled(const struct guard *guard, u64 amount)
{
    return (s64)((double)amount * guard->share * 10);
}

struct guard guard_new(u64 percent, u64 now)
{
    struct guard guard = {.share = (double)percent / 100, .counted_until = now, .is_on = true};
    guard.credit = guard.advance = scaled(&guard, ADVANCE);
    return guard;
}

void guard_see_runs(struct guard *guard, struct proc_schedstat runs)
{
    if (guard->seen.runs) {
        guard->ran = guard->ran * KEPT_OF_PAST + (double)saturating_less(runs.ran, guard->seen.ran);
        guard->queued =
            guard->queued * KEPT_OF_PAST + (double)saturating_less(runs.queued, guard->seen.queued);
    }
    guard->seen = runs;
}

/* Under a quota or on a crowded machine, a second has less than a second's work in it. */
static double pace_of(const struct guard *guard)
{
    return guard->queued > (double)NS_PER_MS ? guard->ran / (guard->ran + guard->queued) : 1;
}

bool guard_charge(struct guard *guard, u64 cost, u64 now)
{
    if (guard->share >= 1)
        return true;
    s64 earned =
        (s64)((double)(now - guard->counted_until) * pace_of(guard) * guard->share * SHARE_SPENT);
    guard->credit = MIN(guard->credit + earned - (s64)cost, scaled(guard, CREDIT_MAX));
    guard->counted_until = now;
    if (guard->credit < 0) {
        guard->credit -= guard->advance;
        guard->advance = 0;
    }
    guard->is_on = guard->credit >= (guard->is_on ? 0 : scaled(guard, SLICE));
    return guard->is_on;
}
