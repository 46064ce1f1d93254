/* What `offcpurec --locks` adds to samples of blocked time, for locktime. A sample with a period
 * stands for the instants from its time on, 2^shift nanoseconds apart, at which its thread waited
 * on a futex. One with no period is a release of that futex. */
#pragma once

#include "stream/sample.h"

#define LOCK_MARK_FIELDS (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_PHYS_ADDR)
#define LOCK_SHIFT_MASK ((u64)63)

/* The sample's tail. */
struct lock_mark {
    u64 woken_and_shift; /* the time of the wake-up, with the shift for its lowest bits */
    u64 futex;
};
