/* The state of one walk. Private to this module. */
#pragma once

#include "symbols/unwind/hook.h"
#include "symbols/unwind/walk.h"

struct walker {
    struct walk_frame at; /* first, so that a hook's pointer leads here */
    struct walk *walk;
    size_t user_part; /* where the marker and the leaf are in the kernel's chain */
    u64 pc;           /* of the current frame, whatever a step does to its registers */
    u64 floor;        /* callers' frames lie above this */
    size_t own;       /* where this frame's entries begin in the chain */
    bool emitted;     /* a hook has replaced this frame's address */
    bool skipped;     /* a caller may be missing */
    bool left_stack;  /* a signal frame has led away from an alternate stack */
};

static inline void walker_add(struct walk *walk, u64 entry)
{
    walk->chain[walk->length++] = entry;
}

/* 1, which is no frame's, if it is lost. */
static inline u64 walker_frame_pointer(const struct cfi_arch *arch, const struct cfi_frame *regs)
{
    return cfi_knows(regs, arch->fp) ? regs->registers[arch->fp] : 1;
}

/* Makes `pc` the current frame, unless it is not code. */
bool walker_enter(struct walker *walker, u64 pc, bool interrupted);

/* Goes on from the current frame by the kernel's chain. False, with nothing added, if that does not
 * pass through this frame. */
bool walker_join_chain(struct walker *walker);
/* For a sample with no snapshot: takes its chain from the leaf, and checks each link. */
void walker_follow_chain(struct walker *walker);
