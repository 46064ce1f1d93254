/* What each thread is doing, replayed in time order. A wait is written when it ends, and in slices
 * while it lasts. */
#pragma once

#include "base/map.h"
#include "record/waits/delays.h"

enum activity {
    ACTIVITY_UNSEEN,
    ACTIVITY_RUNNING,
    ACTIVITY_BLOCKED,
    ACTIVITY_RUNNABLE,
    ACTIVITY_STARTING, /* runnable since `since`, if the next thing heard is that it gets a CPU */
    ACTIVITY_IGNORED,  /* an idle kernel thread */
    ACTIVITY_DEAD,
};

/* A stack that was read from /proc. It belongs to a wait that covers the whole reading. */
struct glimpse {
    u64 begin;
    u64 end;
    struct buf stack;
    struct glimpse *next;
};

/* Stacks are as waits_put takes them, or empty. */
struct account {
    s32 pid;
    s32 tid;
    s32 cpu;
    enum activity activity;
    u64 began; /* that activity */
    u64 since; /* the part of it that is not yet written */
    struct buf stack;
    bool kernel_only;
    struct glimpse *glimpses; /* oldest first */
    struct buf short_stack;   /* of the last wait that was glimpsed though it was short */
    struct delays delays;
    /* For live.c. */
    u64 runs;
    u64 looked_at;
    u64 look_gap;
    bool unreadable;
};

/* Set `relay` (borrowed); the rest starts as zero. It owns the accounts. */
struct ledger {
    struct relay *relay;
    struct map accounts; /* by thread */
    u64 first_time;      /* of a recording that has ended */
    bool reads_delays;
    struct map sleepy; /* the threads that have sleeps in their `delays` */
    u64 next_slicing;
    size_t glimpse_bytes;
    struct buf bare;
    /* Blocked time: all of it, what has another wait's stack, and what has none. */
    u64 blocked_ns;
    u64 borrowed_ns;
    u64 stackless_ns;
};

/* Whether ledger_apply has a use for a record that is no sample. */
bool ledger_wants(const struct record *record);
/* Such a record, or a sample of the context-switches event. */
void ledger_apply(struct ledger *ledger, const struct record *record);

/* A thread as /proc showed it at `time`, when nothing had yet been heard of it. */
void ledger_assume(struct ledger *ledger, s32 pid, s32 tid, s32 cpu, bool blocked, u64 time);
void ledger_glimpse(struct ledger *ledger, struct sample *sample, u64 begin, u64 end);

/* Everything before `time` has been applied. */
void ledger_advance(struct ledger *ledger, u64 time);
/* Ends every wait at `time`. */
void ledger_finish(struct ledger *ledger, u64 time);
void ledger_free(struct ledger *ledger);
