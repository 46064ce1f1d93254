/* The files that a runtime logs its code to. A `folder` is a descriptor for the process's
 * `log_folder`, which stays good after the process has gone. */
#pragma once

#include <sys/stat.h>

#include "runtime/process/inspect.h"

enum jit_log_kind {
    JIT_LOG_MAP,
    JIT_LOG_DUMP,
    JIT_LOG_COMPANION,
    JIT_LOG_KINDS,
};

enum {
    JIT_LOG_NAME_SIZE = 64
};

/* A range that code was found in. */
typedef void jit_range_fn(void *context, u64 start, u64 size, const char *name);

/* How a runtime's logs differ from the usual. */
struct runtime_logs {
    bool snapshots;  /* each writing of its map lists all the code anew */
    bool unbuffered; /* no end of its jitdump waits in its memory */
    /* By a logged name: */
    bool (*is_transient)(const char *name); /* its address is soon used again */
    bool (*is_block)(const char *name);     /* other code may lie inside it */
    /* Finds code of a live process that it does not list. */
    void (*each_unlisted)(pid_t pid, jit_range_fn *take, void *context);
    /* A further file that it writes beside its map: this, its pid, and ".map". */
    const char *companion_prefix;
    /* Removes what else a log that we switched on has left. */
    void (*remove_rest)(const struct jit_process *process);
};

/* Those of a runtime, which may be NULL. */
NEVER_NULL const struct runtime_logs *jit_logs_of(const struct runtime *runtime);

/* Such as "perf-NSPID.map" or "jit-NSPID.dump"; empty if it has no such log. Returns `name`. */
char *jit_log_name(const struct jit_process *process, enum jit_log_kind kind,
                   char name[JIT_LOG_NAME_SIZE]);
/* False unless the log is in the folder, as a regular file. */
bool jit_stat_log(const struct jit_process *process, int folder, enum jit_log_kind kind,
                  struct stat *file);
void jit_remove_logs(const struct jit_process *process, int folder);
/* For a process that ended unseen: a gate to our own root, with the rights of the owner of the
 * file or link at `path`. NULL if there is none. */
struct gate *jit_gate_of_leftover(const char *path);
/* Removes such a process's logs from our own /tmp. */
void jit_remove_leftovers(const struct jit_process *process);

/* Opens each log that the process holds open, deleted or not. `take` owns the descriptor. */
void jit_each_open_log(const struct jit_process *process,
                       void (*take)(void *context, int fd, const char *path), void *context);
/* Whether the process holds open a log of that kind, and so adds to it; or this very log. */
bool jit_is_writing(const struct jit_process *process, enum jit_log_kind kind);
bool jit_holds_file(const struct jit_process *process, const struct stat *file);
