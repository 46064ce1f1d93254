/* Polling is paced by what it costs. That is CPU time: being preempted is no reason to poll less.
 */
#pragma once

#include <time.h>

#include "base/base.h"

static inline u64 own_cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}
