/* The gates of the processes in a stream, one for each root and user, kept for a moment after their
 * last process ends, because a mapping's record can arrive later than that. Zero is empty; it owns
 * its gates. */
#pragma once

#include <sys/types.h>

#include "base/intern.h"
#include "base/map.h"
#include "os/gate.h"
#include "stream/record.h"

enum {
    ROOTS_MAX = 128,
    ROOTS_EXITS_KEPT = 1024,
};

struct known_root {
    u32 serial; /* 0 for a free slot */
    struct gate *gate;
    int namespace; /* keeps the mounts below the folder; may be negative */
    u64 key[4];    /* the folder's device and inode, the namespace's inode, and the user */
    pid_t witness; /* a process that has this root */
    u64 seen_at;
};

struct roots {
    struct known_root known[ROOTS_MAX];
    struct gate *latest; /* of the process that was last asked for */
    u32 serials;
    u64 swept_at;
    bool note_containers;
    struct map origin_by_pid; /* a root's serial, and above it a container's index + 1 */
    struct intern containers;
    struct map naming_tries; /* by a container's index + 1 */
    pid_t exits[ROOTS_EXITS_KEPT];
    size_t exit_count;
};

/* Follows FORK, COMM and EXIT records. */
void roots_apply(struct roots *roots, const struct record *record);
/* The process's gate, else one to the root that it or its parent last had. Borrowed until the next
 * call; NULL if there is none. */
struct gate *roots_of(struct roots *roots, pid_t pid);
/* Lets go of the roots that no process has, so that their file systems can be unmounted. */
void roots_sweep(struct roots *roots);
void roots_free(struct roots *roots);
