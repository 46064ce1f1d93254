/* Finds the runtimes among a target's processes as they start, at little cost. */
#pragma once

#include "base/map.h"
#include "os/members.h"

/* Zero but for `target`, which is resolved and borrowed, to begin. */
struct discovery {
    const struct target *target;
    struct members members;
    struct map known; /* by pid */
    u64 rounds;
};

/* Appends each process of a known JIT runtime once, when it has finished starting. */
void discovery_look(struct discovery *discovery, struct pids *found);
void discovery_free(struct discovery *discovery);
