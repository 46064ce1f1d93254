/* CPU time that the kernel has charged and that no sample stands for yet, in nanoseconds.
 *
 * A thread is easier to stop in user mode than in the kernel. So each tick that finds it settles
 * which mode its time belongs to, whether or not it can be stopped, and a sample takes the time of
 * its own mode alone. What was never sampled is then missing, and not drawn in the wrong place. */
#pragma once

#include "record/ptrace/unplaced.h"

enum cpu_mode {
    MODE_USER,
    MODE_KERNEL,
    CPU_MODES,
};

/* Zero is empty. */
struct ledger {
    s64 unseen; /* its mode is not known yet; a sample is due once this is positive */
    s64 seen[CPU_MODES];
    enum unplaced_cause obstacle; /* of the last try that failed */
};

/* Settles the mode of the unseen time, in whole periods, and at least one. */
void ledger_settle(struct ledger *ledger, double kernel_share, s64 period);
/* The time that a sample in that mode stands for: whole periods, perhaps none. */
s64 ledger_take(struct ledger *ledger, enum cpu_mode mode, s64 period);
/* Gives up what is beyond the `most` that one sample may stand for. */
void ledger_write_off(struct ledger *ledger, s64 most, struct unplaced *unplaced);
