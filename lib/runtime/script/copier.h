/* The recorders' side of interpreter.h: finds the interpreters among the sampled processes, and
 * copies the frames of a thread that stands still. */
#pragma once

#include <sys/types.h>

#include "runtime/script/table.h"
#include "stream/sample.h"

struct script_copier;

NEVER_NULL struct script_copier *script_copier_new(void);
void script_copier_free(struct script_copier *copier);

/* NULL unless the process runs an interpreter that can be read. It is searched when that is due,
 * so ask at every sample. The table is valid until the next call. */
const struct script_table *script_copier_table(struct script_copier *copier, pid_t pid);
/* Whether a later call may find what the last did not, as in an interpreter that is starting. */
bool script_copier_is_searching(const struct script_copier *copier, pid_t pid);
/* The process has mapped a file, which may be an interpreter. */
void script_copier_remapped(struct script_copier *copier, pid_t pid);
/* It has ended, or runs another program. */
void script_copier_forget(struct script_copier *copier, pid_t pid);

/* A thread that is stopped or blocked. */
struct script_thread {
    pid_t pid;
    pid_t tid;
    int memory;         /* borrowed, from gate_memory_open */
    u64 thread_pointer; /* 0 if unknown, as for one that is blocked */
    u64 stack_end;      /* of the mapping that its stack is in, if the pointer is unknown */
};

/* For a sample's raw field, until the next call. Empty if there is nothing to copy. */
struct bytes script_copier_take(struct script_copier *copier, const struct script_thread *thread);
