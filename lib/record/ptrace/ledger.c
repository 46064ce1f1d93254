#include "record/ptrace/ledger.h"

static s64 round_to(s64 time, s64 period)
{
    return MAX((time + period / 2) / period, 1) * period;
}

void ledger_settle(struct ledger *ledger, double kernel_share, s64 period)
{
    s64 time = round_to(ledger->unseen, period);
    s64 in_kernel = (s64)((double)time * kernel_share);
    ledger->unseen -= time;
    ledger->seen[MODE_KERNEL] += in_kernel;
    ledger->seen[MODE_USER] += time - in_kernel;
}

s64 ledger_take(struct ledger *ledger, enum cpu_mode mode, s64 period)
{
    s64 time = ledger->seen[mode] > -period ? round_to(ledger->seen[mode], period) : 0;
    ledger->seen[mode] -= time;
    return time;
}

static u64 cut(s64 *time, s64 most)
{
    s64 excess = MAX(*time - most, 0);
    *time -= excess;
    return (u64)excess;
}

void ledger_write_off(struct ledger *ledger, s64 most, struct unplaced *unplaced)
{
    unplaced->by_cause[ledger->obstacle] +=
        cut(&ledger->unseen, most) + cut(&ledger->seen[MODE_USER], most);
    unplaced->by_cause[UNPLACED_IN_CALL] += cut(&ledger->seen[MODE_KERNEL], most);
}
