/* Threads, processes and their address spaces, replayed from a stream in time order.
 * The table owns everything that it returns, and nothing moves or is freed before tasks_free
 * or tasks_sweep. */
#pragma once

#include "base/ivmap.h"
#include "stream/images.h"
#include "stream/sample.h"

/* One program run: a reused pid, or an exec, is a new process. */
struct process {
    u32 index; /* dense, from 0 */
    s32 pid;
    const char *comm;
    u64 start_time; /* of its fork or exec; 0 if that came before the recording */
    /* The process whose address space it began with; NULL after an exec, or if unknown. */
    struct process *forked_from;
    bool exited;
    bool is_obsolete; /* it ended long ago, and the next tasks_sweep frees it */
    /* Values are struct image, offsets are file offsets. Emptied some time after it ends. */
    struct ivmap mappings;
    /* Changes when an address that was mapped gets a new meaning, for caches of lookups. */
    u32 generation;
    void *user; /* the caller's */
};

struct thread {
    s32 tid;
    const char *comm; /* ":TID" until it is known, as in perf; interned, so pointers compare */
    struct process *process;
};

struct tasks;

struct tasks *tasks_new(void);
void tasks_free(struct tasks *tasks);

/* Takes MMAP, MMAP2, COMM, FORK, EXIT and BUILD_ID records, and ignores the others. */
void tasks_apply(struct tasks *tasks, const struct record *record);

/* The thread that now has these ids, made if it is new. */
NEVER_NULL struct thread *tasks_thread(struct tasks *tasks, s32 pid, s32 tid);
/* The thread whose address space a sample's user frames are in. Until execve returns, they are
 * still those of the program that called it. */
NEVER_NULL struct thread *tasks_sampled_thread(struct tasks *tasks, const struct sample *sample);
/* The kernel's address space, as a process with pid -1. */
struct process *tasks_kernel(struct tasks *tasks);
/* Its mapping of the kernel itself, or NULL. */
const struct interval *tasks_kernel_core(const struct process *kernel);

/* For a live stage: whether enough has ended for a sweep to pay. */
bool tasks_sweep_is_due(const struct tasks *tasks);
/* Frees the threads and processes that ended long ago. Indexes stay unique but are dense no more,
 * names move, and a task whose name is unknown has an empty one from now on. Now and then it also
 * frees the images that no process has mapped, and returns true. */
bool tasks_sweep(struct tasks *tasks);

size_t tasks_process_count(const struct tasks *tasks);
struct process *tasks_process_at(const struct tasks *tasks, size_t index);
size_t tasks_image_count(const struct tasks *tasks);
struct image *tasks_image_at(const struct tasks *tasks, size_t index);
