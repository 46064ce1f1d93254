/* The target's processes and threads, and the time that the kernel has accounted to each. */
#pragma once

#include <time.h>

#include "base/map.h"
#include "space.h"

/* The scheduler's totals. Those of a thread that is running, or queued for a CPU, lag behind. */
struct usage {
    u64 running;
    u64 runnable;
    u64 slices; /* times that it got a CPU; 0 on a kernel that does not say */
};

struct watched_thread {
    pid_t tid;
    struct watched_process *process;
    int usage_fd; /* negative while it is read by path */
    char comm[PROC_COMM_SIZE];
    struct usage usage;
    u64 seen_at;
    u64 active_at;        /* when its usage last changed */
    s64 owed[TIME_KINDS]; /* accounted to it, and in no sample yet */
    /* The sampler's: */
    u64 visited_in;    /* the tick */
    u64 stop_asked_at; /* 0 unless we wait for it to stop */
    u64 slices_before_stop;
    s32 cpu;
    bool waiting;    /* `shot` is of the wait that it was in when last seen */
    u64 wait_length; /* of the part that is not written yet */
    u64 wait_seen_at;
    u64 written_until;
    struct shot shot;
};

struct watched_process {
    pid_t pid;
    bool is_new; /* it began during the recording */
    bool as_user;
    unsigned refusals; /* in a row */
    u64 retry_at;      /* after too many of those */
    struct space space;
    struct map threads; /* by tid */
    /* Its clock tells when a thread that we are not looking at has run. */
    clockid_t clock;
    u64 clock_ns;
    s64 unexplained;
    u64 listed_at;
};

/* It owns the processes and their threads. */
struct roster {
    const struct target *target; /* borrowed, like `output` */
    struct output *output;
    struct map processes; /* by pid */
    struct map threads;   /* by tid */
    struct map strangers; /* the pids known not to be the target's */
    bool begun;           /* what turns up from now on is new */
    u64 spare_fds;
    int load_fd;
    u64 last_pid;
    u64 searched_at;
    u64 search_cost;
};

/* Finds and describes what is there already. */
void roster_begin(struct roster *roster, const struct target *target, struct output *output);
void roster_free(struct roster *roster);

/* Adds new processes, if a search is due. */
void roster_search(struct roster *roster);
/* Adds the process's new threads. */
void roster_list_threads(struct roster *roster, struct watched_process *process);
/* Adds what the process's clock has gained to `unexplained`. False once it is gone. */
bool roster_read_clock(struct watched_process *process);
/* Adds the time since the last call to what the thread is owed. False once it is gone. */
bool roster_account(struct watched_thread *thread);
/* Reads the thread's state, and writes what is new of its name, its program and its mappings.
 * Returns 0, or a negative errno if it is gone or its memory is closed to us. */
int roster_inspect(struct roster *roster, struct watched_thread *thread, struct proc_stat *stat);

/* Each writes an EXIT record and frees its argument. */
void roster_remove_thread(struct roster *roster, struct watched_thread *thread);
void roster_remove_process(struct roster *roster, struct watched_process *process);
