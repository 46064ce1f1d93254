/* What /proc says about a live process's JIT runtime. Looking changes nothing. */
#pragma once

#include "os/gate.h"
#include "os/maps.h"
#include "os/procfs.h"
#include "runtime/binary.h"
#include "runtime/process/environment.h"
#include "runtime/runtime.h"

/* Why a runtime cannot be told to log its code. The numbers are kept in files. */
enum jit_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_NO_SWITCH, /* only a setting at its start will do */
    OBSTACLE_TOO_OLD,
    OBSTACLE_DISABLED, /* diagnostics or attaching is switched off */
    OBSTACLE_READ_ONLY,
    OBSTACLE_UNSURE,   /* it has not shown that it would answer */
    OBSTACLE_GAPS,     /* it has a log, which misses code that it ran */
    OBSTACLE_UNWALKED, /* an interpreter has a log, but the stacks do not reach its frames */
    OBSTACLE_UNSAFE,   /* its log is not known to be harmless in this version */
    OBSTACLE_UNLISTED, /* it sent us its names, which leave some code out */
    OBSTACLE_COUNT,
};

/* It owns the gate and the strings, which are paths as the process sees them. */
struct jit_process {
    pid_t pid;
    struct gate *gate;
    struct proc_status status;
    struct proc_stat stat;
    const struct runtime *runtime; /* NULL also for a JIT that we do not know */
    long major_version;            /* 0 if unknown, or of no use to its runtime */
    enum jit_obstacle obstacle;
    bool can_stream;           /* it would send us its names, whatever the obstacle */
    bool lacks_frame_pointers; /* in its compiled code */
    bool starting;             /* it is too early to ask it anything */
    bool logs_by_request;      /* its own settings ask for a log */
    bool log_has_stopped;      /* they do, and it needs asking to go on with it */
    bool logs_by_launch;       /* they do because `collect start` launched it */
    char *log_folder;          /* where its perf map belongs */
    char *work_folder;         /* or NULL */
    char *dump_path;           /* the jitdump that it is writing, or NULL */
};

/* What a runtime's `inspect` is given. It finds `obstacle` at OBSTACLE_NONE if the runtime has a
 * waker, and `logs_by_launch` set unless it knows better. */
struct inspection {
    const struct proc_maps *maps;
    const struct proc_mapping *binary; /* a part of the file by which it was recognised */
    struct buf environment;
    struct buf command;
};

/* Returns 0 or a negative errno; free the process either way. */
int jit_inspect(pid_t pid, struct jit_process *process);
void jit_process_free(struct jit_process *process);

/* Whether it still runs, and its pid has not passed to another. */
bool jit_is_alive(const struct jit_process *process);
bool jit_has_thread(pid_t pid, const char *name);
/* Whether it is a fork of its parent that has run no other program since. */
bool jit_is_forked_copy(const struct jit_process *process);
/* Whether a word of the command line, which we never add to, holds `part`. */
bool jit_command_has(struct inspection *inspection, const char *part);
/* Looks through the runtime's binary for `text`, once for all processes, and copies the string that
 * begins there. */
bool jit_binary_text(const struct jit_process *process, const struct inspection *inspection,
                     const char *text, char found[BINARY_TEXT_SIZE]);
