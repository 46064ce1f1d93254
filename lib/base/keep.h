/* A flight recorder keeps only the last stretch of its recording. The driver gives that length to
 * every live stage in $PERFPIPE_KEEP. All lengths are in nanoseconds. */
#pragma once

#include "base/base.h"

/* 0 for a recording that keeps everything. */
u64 keep_length(void);

/* How often what is older gets dropped. */
static inline u64 keep_period(u64 keep)
{
    return MAX(keep / 2, 2 * NS_PER_SECOND);
}

/* The spool holds nothing from before this, when its latest record has that time. 0 if it may. */
u64 keep_horizon(u64 latest);
