/* The root folders of the processes in a stream, kept for a moment after their last process ends,
 * because a mapping's record can arrive later than that. Zero is empty; it owns its descriptors. */
#pragma once

#include <sys/types.h>

#include "base/intern.h"
#include "base/map.h"
#include "perfio/record.h"

enum {
    ROOTS_MAX = 128,
    ROOTS_EXITS_KEPT = 1024,
};

struct known_root {
    u32 serial; /* 0 for a free slot */
    int folder;
    int namespace; /* keeps the mounts below the folder; may be negative */
    u64 key[3];    /* the folder's device and inode, and the namespace's inode */
    pid_t witness; /* a process that has this root */
    u64 seen_at;
};

struct roots {
    struct known_root known[ROOTS_MAX];
    u32 serials;
    u64 swept_at;
    bool note_containers;
    struct map origin_by_pid; /* a root's serial, and above it a container's index + 1 */
    struct intern containers;
    pid_t exits[ROOTS_EXITS_KEPT];
    size_t exit_count;
};

/* Follows FORK, COMM and EXIT records. */
void roots_apply(struct roots *roots, const struct record *record);
/* The root that the process has now, else the one that it or its parent last had. Borrowed until
 * the next call; a negative errno if there is none. */
int roots_of(struct roots *roots, pid_t pid);
/* Lets go of the roots that no process has, so that their file systems can be unmounted. */
void roots_sweep(struct roots *roots);
void roots_free(struct roots *roots);
