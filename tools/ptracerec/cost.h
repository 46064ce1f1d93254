/* Polling is paced by what it costs. That is CPU time: being preempted is no reason to poll less.
 */
#pragma once

#include <time.h>

#include "base/base.h"

static inline u64 own_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (u64)now.tv_sec * NS_PER_SECOND + (u64)now.tv_nsec;
}
