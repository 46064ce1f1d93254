/* Finds the runtimes among a target's processes as they start, at little cost. */
#pragma once

#include "base/map.h"
#include "target/target.h"

/* Zero but for `target`, which is resolved and borrowed, to begin. */
struct scout {
    const struct target *target;
    struct map known; /* by pid */
    u64 rounds;
};

/* Appends each .NET, Java, Node or Python process once, when it has finished starting. */
void scout_look(struct scout *scout, struct pids *found);
void scout_free(struct scout *scout);
