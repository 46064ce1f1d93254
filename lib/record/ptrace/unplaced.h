/* CPU time that the kernel charged to the target and that no sample stands for, by its cause. */
#pragma once

#include "base/base.h"

enum unplaced_cause {
    UNPLACED_BRIEF,
    UNPLACED_IN_CALL,
    UNPLACED_NOT_PREEMPTED,
    UNPLACED_OTHER_CPU,
    UNPLACED_REAL_TIME,
    UNPLACED_CHILDREN,
    UNPLACED_MAKES_CALLS,
    UNPLACED_REFUSED,
    UNPLACED_NO_STOP,
    UNPLACED_SLOW_READER,
    UNPLACED_CAUSES,
};

/* In nanoseconds. Zero is empty. */
struct unplaced {
    u64 charged;
    u64 placed;
    u64 by_cause[UNPLACED_CAUSES];
};

/* Notes each cause for the verdict; what has no other cause is UNPLACED_BRIEF. A tool that runs
 * alone warns instead, if much is missing. */
void unplaced_note(const struct unplaced *unplaced);
