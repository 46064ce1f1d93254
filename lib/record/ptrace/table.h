/* The target's processes and threads, and the time that the kernel has accounted to each.
 *
 * Only a few busy threads are read all the time. What a process's clock gains beyond theirs belongs
 * to its pool: all its other threads, which cost nothing while they are idle. */
#pragma once

#include "base/map.h"
#include "os/members.h"
#include "os/schedstat.h"
#include "record/ptrace/ledger.h"
#include "record/ptrace/space.h"

enum {
    TABLE_BUSY_MAX = 64,
    TABLE_MANY_THREADS = 100,
};

/* The wait that a thread was in when it was last seen. */
struct open_wait {
    u64 length; /* of the part that is not written yet */
    u64 seen_at;
    struct shot shot;
};

/* What is known of a thread while it is busy. */
struct busy_thread {
    int usage_fd;
    int switch_fd;
    struct ledger ledger;
    u64 blocks;
    u64 user_ticks, system_ticks;
    double user_lately, system_lately; /* those, fading */
    u64 called_at;                     /* when it last had system time, or blocked */
    unsigned misses;                   /* ticks in a row at which it ran and we did not meet it */
    /* While we wait for it to stop: */
    u64 stop_asked_at;
    double kernel_odds;
    bool outside_calls; /* for certain */
    bool for_pool;
};

struct watched_thread {
    pid_t tid;
    s32 cpu;
    struct watched_process *process;
    char comm[16];
    bool attached;
    bool moved; /* it had a CPU between the last two readings */
    struct schedstat usage;
    u64 seen_at;
    u64 active_at; /* when its usage last changed */
    u64 recent;    /* its run time, fading over about half a second */
    s64 runnable;  /* accounted to it, and in no sample yet; like `blocked` */
    s64 blocked;
    u64 written_until;
    struct busy_thread *busy; /* owned, like `wait`; either may be NULL */
    struct open_wait *wait;
};

struct watched_process {
    pid_t pid;
    pid_t parent;
    struct table *table;
    bool as_user;
    bool forked_only;  /* it may share its parent's memory, until it executes */
    unsigned refusals; /* in a row */
    u64 retry_at;      /* after too many of those */
    u64 born_at;       /* 0 if it was there before us */
    struct space space;
    struct map threads; /* by tid */
    size_t moving;      /* how many of its busy threads `moved` */
    u64 clock_ns;
    u64 clock_due_at; /* reading it walks all the threads */
    u64 active_at;    /* when that last changed */
    struct ledger pool;
    u64 pool_active_at;
    s64 unswept; /* the pool's time since all threads were last read */
    u64 swept_at;
    u64 sweep_cost;
    s32 pool_cpu; /* where one of the pool has run lately */
    /* Its tick clocks, as they were before the tick that we sleep for. */
    u64 ticks, user_ticks;
    u64 ticks_read_in;
};

/* It owns the processes and their threads. */
struct table {
    struct members members;
    struct output *output; /* borrowed */
    struct map processes;  /* by pid */
    struct map threads;    /* by tid */
    struct watched_thread *busy[TABLE_BUSY_MAX];
    size_t busy_count;
    struct unplaced unplaced;
    bool begun; /* what turns up from now on is new */
    int load_fd;
    u64 last_pid;
    u64 active_at; /* when any process last ran */
    u64 searched_at;
    u64 search_cost;
};

/* Finds and describes what is there already. It borrows both. */
void table_begin(struct table *table, const struct target *target, struct output *output);
void table_free(struct table *table);

/* Adds new processes, if a search is due. */
void table_search(struct table *table);
/* Adds the process's new threads. */
void table_list_threads(struct watched_process *process);
/* Adds what the process's clock has gained to its pool. False once it is gone. */
bool table_read_clock(struct watched_process *process);
/* Reads the thread's accounts. A busy one takes its time out of the pool. False once it is gone. */
bool table_account(struct watched_thread *thread);
/* Reads the thread's state, and writes what is new of its name, its program and its mappings.
 * Returns 0, or a negative errno if it is gone or its memory is closed to us. */
int table_inspect(struct watched_thread *thread, struct proc_stat *stat);

/* When there are too many busy threads, it replaces the one that has run least lately: always if
 * `forced`, and otherwise if that has run much less. */
void table_add_busy(struct watched_thread *thread, bool forced);
void table_remove_busy(struct watched_thread *thread);
/* Whether a busy thread has lately spent time in the kernel, or blocked. */
bool table_makes_calls(const struct watched_thread *thread);

/* Each writes an EXIT record and frees its argument. Its wait must have been ended. */
void table_remove_thread(struct watched_thread *thread);
void table_remove_process(struct watched_process *process);
