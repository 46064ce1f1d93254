/* What /proc says about a live process's JIT runtime. Looking changes nothing. */
#pragma once

#include "jitlog/runtime.h"
#include "procfs/procfs.h"

/* Why a runtime cannot be told to log its code. The numbers are kept in files. */
enum jit_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_NO_SWITCH, /* Node and Python: only a setting at their start will do */
    OBSTACLE_TOO_OLD,
    OBSTACLE_DISABLED, /* diagnostics or attaching is switched off */
    OBSTACLE_READ_ONLY,
    OBSTACLE_UNSURE,   /* a JVM that has not shown that it would answer */
    OBSTACLE_GAPS,     /* it has a log, which misses code that it ran */
    OBSTACLE_UNWALKED, /* Python has a log, but the stacks do not reach its frames */
    OBSTACLE_COUNT,
};

/* It owns the strings, which are paths as the process sees them. */
struct jit_process {
    pid_t pid;
    struct proc_status status;
    struct proc_stat stat;
    enum jit_runtime runtime; /* JIT_NONE also for a JIT that we do not know */
    enum jit_obstacle obstacle;
    bool lacks_frame_pointers; /* a JVM's compiled code */
    bool starting;             /* it is too early to ask it anything */
    bool logs_by_request;      /* its own settings ask for a log */
    bool asks_for_dump;        /* .NET: for a jitdump among them */
    bool logs_by_launch;       /* they do because `collect start` launched it */
    char *log_folder;          /* where its perf map belongs */
    char *work_folder;         /* or NULL */
    char *dump_path;           /* the jitdump that it is writing, or NULL */
};

/* Returns 0 or a negative errno; free the process either way. */
int jit_inspect(pid_t pid, struct jit_process *process);
void jit_process_free(struct jit_process *process);

/* Whether it still runs, and its pid has not passed to another. */
bool jit_is_alive(const struct jit_process *process);
bool jit_has_thread(pid_t pid, const char *name);
/* Whether it is a fork of its parent that has run no other program since. */
bool jit_is_forked_copy(const struct jit_process *process);
