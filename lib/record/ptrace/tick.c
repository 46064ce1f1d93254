#include "record/ptrace/tick.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "os/kernel.h"
#include "record/ptrace/cost.h"

enum {
    THREAD_CLOCK_BIT = 4,
    WATCH_AHEAD_NS = 300000,
    WATCH_TICKS_MAX = 8,
    WATCHES = 3,
    /* How far from its due time a tick is seen. A hypervisor delivers it late. */
    SEEN_EARLY_NS = 8000,
    SEEN_LATE_NS = 250000,
    MARGIN_NS = 2000,
    TIMER_TRIALS = 3,
    PAUSE_BITS_A_FAILURE = 2,
    PAUSE_BITS_MAX = 12,
};

#define NO_PHASE UINT64_MAX

clockid_t process_clock(pid_t pid, enum process_clock which)
{
    return (clockid_t)(~(u32)pid << 3 | which);
}

bool process_clock_read(pid_t pid, enum process_clock which, u64 *ns)
{
    struct timespec time;
    if (clock_gettime(process_clock(pid, which), &time) < 0)
        return false;
    *ns = ns_of(time);
    return true;
}

void ticks_begin(struct ticks *ticks)
{
    struct timespec length = {.tv_nsec = 10 * NS_PER_MS};
    clock_getres(CLOCK_MONOTONIC_COARSE, &length);
    *ticks = (struct ticks){.length = MAX(ns_of(length), NS_PER_MS), .cpu = -1};
}

void ticks_free(struct ticks *ticks)
{
    map_free(&ticks->phases);
}

u64 ticks_next(const struct ticks *ticks, u64 time)
{
    return time + ticks->length - (time - ticks->phase) % ticks->length;
}

/* Spins until a tick is charged to us. Returns the last time that we saw before it, or 0. */
static u64 watch_tick(const struct ticks *ticks)
{
    clockid_t clock = process_clock(0, PROCESS_TICKS) | THREAD_CLOCK_BIT;
    u64 start = ticks_next(ticks, monotonic_ns() + WATCH_AHEAD_NS) - WATCH_AHEAD_NS;
    struct timespec until = {(time_t)(start / NS_PER_SECOND), (long)(start % NS_PER_SECOND)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    u64 limit = own_cpu_ns() + WATCH_TICKS_MAX * ticks->length;
    u64 before = monotonic_ns();
    u64 charged = clock_ns(clock);
    for (unsigned turn = 1; turn % 1024 || own_cpu_ns() < limit; turn++) {
        u64 now = monotonic_ns();
        u64 total = clock_ns(clock);
        if (total - charged > ticks->length / 2)
            return before;
        before = now;
        charged = total;
    }
    return 0;
}

/* Since 2023 kernels tick at whole multiples of the length. Otherwise the phase errs on the early
 * side, where we wake before the tick and merely miss it. */
static u64 find_phase(struct ticks *ticks)
{
    s64 length = (s64)ticks->length;
    bool skewed = kernel_booted_with("skew_tick=1");
    u64 phase = NO_PHASE;
    for (int watch = 0; watch < WATCHES; watch++) {
        u64 seen = watch_tick(ticks);
        if (!seen)
            return phase;
        if (!skewed && (seen + SEEN_EARLY_NS) % ticks->length < SEEN_EARLY_NS + SEEN_LATE_NS) {
            ticks->aligned = true;
            return 0;
        }
        seen -= MARGIN_NS;
        if (phase == NO_PHASE || (s64)((seen - phase) % ticks->length) > length / 2)
            phase = ticks->phase = seen % ticks->length;
    }
    return phase;
}

static bool bind_to(s32 cpu)
{
    cpu_set_t *set = CPU_ALLOC(cpu + 1);
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    if (!set)
        return false;
    CPU_ZERO_S(size, set);
    CPU_SET_S(cpu, size, set);
    bool bound = sched_setaffinity(0, size, set) == 0;
    CPU_FREE(set);
    return bound;
}

int ticks_join(struct ticks *ticks, s32 cpu)
{
    if (cpu != ticks->cpu || cpu != sched_getcpu()) {
        if (cpu < 0 || !bind_to(cpu))
            return -EPERM;
        ticks->cpu = cpu;
    }
    if (!ticks->aligned && !map_find(&ticks->phases, (u32)cpu)) {
        if (monotonic_ns() < ticks->watch_at)
            return -EAGAIN;
        /* A crowded CPU may keep its ticks from us for a while, and a tickless one for ever. */
        u64 found = find_phase(ticks);
        if (found == NO_PHASE) {
            ticks->watch_at =
                monotonic_ns() + (ticks->length << MIN(ticks->pause_bits, PAUSE_BITS_MAX));
            ticks->pause_bits += PAUSE_BITS_A_FAILURE;
            return -EAGAIN;
        }
        map_put(&ticks->phases, (u32)cpu)->number = found;
    }
    ticks->phase = ticks->aligned ? 0 : map_find(&ticks->phases, (u32)cpu)->number;
    return 0;
}

static volatile sig_atomic_t timer_fired;

static void on_timer(int signal)
{
    (void)signal;
    timer_fired = 1;
}

/* Reading /dev/zero returns short as soon as a signal is pending. */
static bool reads_stay_whole(timer_t timer, int zero)
{
    char page[4096];
    struct iovec parts[256];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = (struct iovec){page, sizeof page};
    timer_fired = 0;
    if (timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) < 0)
        return false;
    for (u64 limit = own_cpu_ns() + 100 * NS_PER_MS; !timer_fired;)
        if (readv(zero, parts, COUNT_OF(parts)) != sizeof page * COUNT_OF(parts) ||
            own_cpu_ns() > limit)
            return false;
    return true;
}

bool ticks_defer_timers(void)
{
    timer_t timer;
    sigset_t set;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM};
    sigemptyset(&set);
    sigaddset(&set, SIGVTALRM);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    if (timer_create(process_clock(0, PROCESS_TICKS), &event, &timer) < 0)
        return false;
    int zero = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    bool deferred = zero >= 0;
    for (int trial = 0; deferred && trial < TIMER_TRIALS; trial++)
        deferred = reads_stay_whole(timer, zero);
    timer_delete(timer);
    if (zero >= 0)
        close(zero);
    return deferred;
}
