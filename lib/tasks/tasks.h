/* Threads, processes and their address spaces, replayed from a stream in time order.
 * The table owns everything that it returns, and nothing moves or is freed before tasks_free. */
#pragma once

#include "base/buildid.h"
#include "base/ivmap.h"
#include "perfio/record.h"

enum image_kind {
    IMAGE_FILE,
    IMAGE_ANONYMOUS, /* //anon, a memfd, the heap: where JIT code lives */
    IMAGE_VDSO,
    IMAGE_KERNEL,
    IMAGE_KERNEL_MODULE,
};

/* Something that gets mapped: one per distinct path and identity, shared between processes. */
struct image {
    u32 index; /* dense, from 0 */
    enum image_kind kind;
    const char *path;
    struct build_id id; /* from the mapping, or else from the stream's table of build-ids */
    u32 major;
    u32 minor;
    u64 inode;
    void *user; /* the caller's */
};

/* One program run: a reused pid, or an exec, is a new process. */
struct process {
    u32 index; /* dense, from 0 */
    s32 pid;
    const char *comm;
    u64 start_time; /* of its fork or exec; 0 if that came before the recording */
    /* The process whose address space it began with; NULL after an exec, or if unknown. */
    struct process *forked_from;
    bool exited;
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
/* The kernel's address space, as a process with pid -1. */
struct process *tasks_kernel(struct tasks *tasks);

size_t tasks_process_count(const struct tasks *tasks);
struct process *tasks_process_at(const struct tasks *tasks, size_t index);
size_t tasks_image_count(const struct tasks *tasks);
struct image *tasks_image_at(const struct tasks *tasks, size_t index);
