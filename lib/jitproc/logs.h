/* The files that a runtime logs its code to. A `folder` is a descriptor for the process's
 * `log_folder`, which stays good after the process has gone. */
#pragma once

#include <sys/stat.h>

#include "jitproc/inspect.h"

enum jit_log_kind {
    JIT_LOG_MAP,
    JIT_LOG_DUMP,
    JIT_LOG_KINDS,
};

enum {
    JIT_LOG_NAME_SIZE = 64
};

/* "perf-NSPID.map" or "jit-NSPID.dump". Returns `name`. */
char *jit_log_name(const struct jit_process *process, enum jit_log_kind kind,
                   char name[JIT_LOG_NAME_SIZE]);
/* Opens a regular file in the folder, never through a link. A negative errno on failure. */
int jit_open_log(const struct jit_process *process, int folder, const char *name);
void jit_unlink(const struct jit_process *process, int folder, const char *name);
/* Removes both logs, from /tmp if `folder` is -1, and the file that a launched Node adds. */
void jit_remove_logs(const struct jit_process *process, int folder);

/* Opens each log that the process holds open, deleted or not. `take` owns the descriptor. */
void jit_each_open_log(const struct jit_process *process,
                       void (*take)(void *context, int fd, const char *path), void *context);
/* Whether the process holds open a log of that kind, and so adds to it; or this very log. */
bool jit_is_writing(const struct jit_process *process, enum jit_log_kind kind);
bool jit_holds_file(const struct jit_process *process, const struct stat *file);
