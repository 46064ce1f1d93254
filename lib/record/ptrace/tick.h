/* The kernel's timer tick: when it comes on each CPU, and what it has charged to a process. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "base/map.h"

struct ticks {
    u64 length;
    s32 cpu;           /* the one that we are bound to, or -1 */
    u64 phase;         /* of its ticks, on CLOCK_MONOTONIC */
    bool aligned;      /* every CPU's phase is known to be 0 */
    struct map phases; /* otherwise, by CPU */
    u64 watch_at;      /* for a tick again, after seeing none */
    unsigned pause_bits;
};

void ticks_begin(struct ticks *ticks);
void ticks_free(struct ticks *ticks);

/* Moves us to `cpu`, and keeps us there. -EPERM if we may not run there, and -EAGAIN while we have
 * seen no tick there. */
int ticks_join(struct ticks *ticks, s32 cpu);
/* The first tick after `time` on the CPU that we joined. */
u64 ticks_next(const struct ticks *ticks, u64 time);

/* Whether a CPU-time timer that a tick finds expired fires only once the thread is on its way back
 * to user mode, as from Linux 5.9 on x86-64 and 5.16 on arm64. It tries, for a few ticks. */
bool ticks_defer_timers(void);

/* The clocks of a process. Those that count by ticks charge each to the mode that it interrupted.
 */
enum process_clock {
    PROCESS_TICKS,
    PROCESS_USER_TICKS,
    PROCESS_RUN_TIME,
};

clockid_t process_clock(pid_t pid, enum process_clock which);
/* False if the process is gone, or the kernel has no such clock. */
bool process_clock_read(pid_t pid, enum process_clock which, u64 *ns);
