/* What /proc says about a process. Any pid may also be a thread's id.
 *
 * Functions that return int give a negative errno on failure, and set errno too: ESRCH once the
 * process is gone. Where root lacks CAP_SYS_PTRACE, they retry as the process's own user. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

enum {
    PROC_COMM_SIZE = 64, /* kernel threads have longer names than the 16 bytes of others */
    PROC_NAMESPACE_DEPTH = 33,
};

/* Opens /proc/PID/NAME; O_CLOEXEC is added. */
int proc_open(pid_t pid, const char *name, int flags);
/* Replaces the contents of `out` with those of /proc/PID/NAME. */
int proc_read(pid_t pid, const char *name, struct buf *out);
/* The target of a link such as "exe" or "cwd", which the caller frees; NULL with errno set. */
char *proc_link(pid_t pid, const char *name);

struct proc_status {
    pid_t process; /* the thread group */
    pid_t parent;
    pid_t tracer;
    char state;
    uid_t uid, euid;
    gid_t gid, egid;
    /* The process's pid in each namespace, from ours inwards; `inner_pid` is the last of them. */
    pid_t nspids[PROC_NAMESPACE_DEPTH];
    size_t nspid_count;
    pid_t inner_pid;
    pid_t inner_tid; /* of this one thread */
    u32 threads;
    u32 seccomp;                              /* 0 off, 1 strict, 2 filter */
    u64 cap_permitted, cap_effective;         /* bit N is capability N */
    u64 sig_blocked, sig_ignored, sig_caught; /* test with PROC_SIGNAL_BIT */
    u64 switches;                             /* of this one thread, voluntary or not */
};

#define PROC_SIGNAL_BIT(signal) (1ULL << ((signal)-1))

int proc_status(pid_t pid, struct proc_status *status);
/* This also works where /proc belongs to an outer pid namespace. */
int proc_own_status(struct proc_status *status);

struct proc_stat {
    char comm[PROC_COMM_SIZE];
    char state; /* R, S, D, T, t, Z and so on */
    pid_t parent;
    bool kernel_thread;
    bool forked_only; /* it has not executed since its fork */
    u32 threads;
    u64 cpu_ticks; /* user and system */
    u64 system_ticks;
    u64 reaped_ticks; /* user and system, of the children that it has waited for, and of theirs */
    u64 reaped_system_ticks;
    u64 start_ticks; /* since boot: with the pid, this identifies a process */
    u64 virtual_size;
    u64 stack_start; /* the main thread's first stack pointer; 0 if we may not know */
    s32 cpu;         /* where it last ran */
};

int proc_stat(pid_t pid, struct proc_stat *stat);
int proc_thread_stat(pid_t pid, pid_t tid, struct proc_stat *stat);
int proc_comm(pid_t pid, char comm[PROC_COMM_SIZE]);
/* False for a zombie, unless some of its threads still run. */
bool proc_alive(pid_t pid);
bool proc_stat_alive(const struct proc_stat *stat);
u64 proc_ticks_ns(u64 ticks);
/* When it started, on CLOCK_MONOTONIC and on the wall clock; both up to a tick early. */
u64 proc_start_monotonic_ns(const struct proc_stat *stat);
u64 proc_start_realtime_ns(const struct proc_stat *stat);

struct proc_schedstat {
    u64 ran;    /* nanoseconds on a CPU */
    u64 queued; /* and in run queues */
    u64 runs;
};

/* All zero for a thread that has gone, or a kernel that does not count. */
struct proc_schedstat proc_schedstat(pid_t tid);

/* Zero is empty. */
struct pids {
    pid_t *items;
    size_t count;
    size_t capacity;
};

void pids_add(struct pids *pids, pid_t pid);
bool pids_has(const struct pids *pids, pid_t pid);
/* Sorts, and drops repeats. */
void pids_sort(struct pids *pids);
/* A zombie exists too. */
bool pid_exists(pid_t pid);
bool pids_all_exist(const struct pids *pids);
void pids_free(struct pids *pids);

/* The process itself or its nearest ancestor that is among `pids`; or 0. */
pid_t proc_nearest_in(const struct pids *pids, pid_t pid);

/* Summed over the first `most` threads of these processes. */
struct proc_schedstat proc_schedstat_sum(const struct pids *pids, size_t most);

/* Both append. */
int proc_all(struct pids *out);
int proc_threads(pid_t pid, struct pids *out);

/* How many of its descriptors have this link, such as "anon_inode:[perf_event]". */
size_t proc_count_descriptors(pid_t pid, const char *link);

/* Whether we run in a namespace other than the machine's first. */
bool proc_in_pid_namespace(void);
bool proc_in_user_namespace(void);

/* These take the files' text. */
bool proc_status_parse(const char *text, struct proc_status *status);
bool proc_stat_parse(const char *text, struct proc_stat *stat);
struct proc_schedstat proc_schedstat_parse(const char *text);
