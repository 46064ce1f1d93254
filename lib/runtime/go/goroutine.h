/* The callers of a switch to the system stack, where the sample does not hold them: its snapshot is
 * of the other stack, and no chain of frame pointers leads back.
 *
 * They are read from the process after the sample, so they count only when they leave no doubt.
 * Each reading must be a whole chain of calls, from the same place on the same stack into the same
 * function as the sample's. Several must have been taken, and all must agree. */
#pragma once

#include "base/map.h"
#include "runtime/go/code.h"

/* Zero is empty. */
struct goroutines {
    struct map sightings;   /* by process, place on a stack, and function switched to */
    struct map c_functions; /* by process and address: the one that Go called to get there */
    size_t size;
    u64 next_pause; /* none before this time */
    struct buf stack;
};

/* Emits the frame, which is the switch, and all its callers. False if they are not known. */
bool goroutine_emit(struct goroutines *goroutines, struct go_code *code, struct walk_frame *frame,
                    const struct go_place *place, u64 callee_pc);
void goroutines_free(struct goroutines *goroutines);
