/* Holds a running thread where a stop cannot be noticed: outside any system call.
 *
 * A ptrace interrupt counts as a pending signal, and cuts a call short. So we wait on the thread's
 * CPU and wake in the interrupt of a tick, which preempts it. If that tick was charged to user
 * mode, it is outside. If not, we let it run until a timer on its process's CPU clock wakes us
 * again: the kernel fires those only on the way back to user mode. The scheduler's accounts show
 * whether each wake-up took the CPU from that thread at once. In any doubt it is left running. */
#pragma once

#include "record/ptrace/table.h"
#include "record/ptrace/tick.h"

enum {
    /* The kernel fires this many expired timers in one thread, and leaves the rest to the next. */
    PREEMPT_TIMER_BATCH = 19,
    PREEMPT_BATCHES_MAX = 6,
};

struct preempter {
    struct ticks ticks;
    int stops_fd; /* borrowed: a stopped thread must not wait for us */
    int alarm_fd;
    int fired_fd;
    int usage_fd; /* our own, like `switch_fd` */
    int switch_fd;
    u64 reading_ns; /* the least that reading `usage_fd` takes */
    u64 turn;
    u64 search_cost; /* of searching a pool; the caller clears it */
    bool searched;   /* in this turn */
    bool timers_tried;
    bool timers_deferred;
    u64 exact_wakeups; /* by those timers */
    u64 close_wakeups;
    size_t timer_count;
    timer_t timers[PREEMPT_TIMER_BATCH * PREEMPT_BATCHES_MAX];
};

enum preempt_result {
    PREEMPT_MISSED,  /* no candidate is known to have had the CPU */
    PREEMPT_RAN_ON,  /* one had, and got away wherever it was */
    PREEMPT_IN_CALL, /* one had, and got away because of the call that it may have been in */
    PREEMPT_HELD,
};

/* Whom to look for at a tick. All borrowed. */
struct preempt_plan {
    struct watched_process *process; /* only its threads are followed out of a call */
    bool expects_calls;              /* and only then */
    bool searches;                   /* its pool is looked through too */
    struct watched_thread *candidates[TABLE_BUSY_MAX]; /* busy ones, the likeliest first */
    size_t count;
};

struct preemption {
    struct watched_thread *thread; /* borrowed */
    u64 slices;                    /* its count, while it stays held */
    u64 fresh_ns;
    bool for_pool; /* it was not busy until now */
    /* How many of its process's threads the tick found in each mode. */
    u64 in_user;
    u64 in_kernel;
};

/* False on a kernel that lacks those accounts. `ticks` is set up even so. */
bool preempt_begin(struct preempter *preempter, int stops_fd);
void preempt_free(struct preempter *preempter);

/* Comes before a plan that expects calls. The first time, it spins for a few ticks. */
void preempt_expect_calls(struct preempter *preempter);
/* Sleeps until the next tick of the CPU that `ticks` has joined. After acting, call preempt_end. */
enum preempt_result preempt_at_tick(struct preempter *preempter, const struct preempt_plan *plan,
                                    struct preemption *preemption);
/* Whether the thread of a `struct preemption` is still held: another CPU may take it. */
bool preempt_holds(const void *preemption);
void preempt_end(struct preempter *preempter);
