/* Judges whether a finished sample's stack is whole: whether it reaches main or the routine that
 * started its thread. For each sample, add its frames to a tally from the leaf, then ask. */
#pragma once

#include "stream/tasks.h"

/* How stackwalk's walk ended. It stands in bits of a sample's `misc` that perf does not use. */
enum walk_end {
    WALK_NONE,      /* not walked: the chain is the kernel's, by frame pointers */
    WALK_OUTERMOST, /* at a frame that has no caller */
    WALK_CUT,       /* at the end of the snapshot, or at the limit on depth */
    WALK_NO_CFI,    /* in code with neither call frame information nor a frame pointer */
    WALK_FAULT,     /* at corrupt call frame information, or a garbage stack */
    WALK_ALT_STACK, /* at a signal frame on an alternate stack: the snapshot is not of the other */
    WALK_RUNTIME,   /* at a frame that its runtime's hook could not read */
    WALK_SKIPPED,   /* anywhere, but a caller on the way is or may be missing */
};

enum {
    WALK_END_SHIFT = 9,
    WALK_END_MASK = 7 << WALK_END_SHIFT,
};

static inline enum walk_end whole_walk_end(u16 misc)
{
    return (enum walk_end)((misc & WALK_END_MASK) >> WALK_END_SHIFT);
}

struct whole_judge;

/* `store` is the store's folder, and is copied. Images must come from one struct tasks. */
struct whole_judge *whole_judge_new(const char *store);
void whole_judge_free(struct whole_judge *judge);

/* Whether a stack that holds this frame has reached the kernel's or libc's root: runtimes know
 * their own. `name` is demangled, or NULL.
 * `image` may be NULL; `offset` is the file offset in it, less one for a return address.
 * It compares strings and may read the store, so remember the answer for each distinct frame. */
bool whole_is_root(struct whole_judge *judge, bool kernel, const char *name,
                   const struct image *image, u64 offset);

/* Whether that goes by the binary's call frame information, for a user frame of this name. */
bool whole_needs_place(const char *name);

/* Zero is empty. */
struct whole_tally {
    bool kernel_root;
    bool has_user;
    bool user_root;
    bool past_root; /* a frame follows the root */
};

static inline void whole_add(struct whole_tally *tally, bool kernel, bool is_root)
{
    if (kernel) {
        tally->kernel_root |= is_root;
        return;
    }
    tally->has_user = true;
    tally->past_root = tally->user_root;
    tally->user_root |= is_root;
}

static inline bool whole_stack(const struct whole_tally *tally, u16 misc)
{
    if (!tally->has_user)
        return tally->kernel_root;
    enum walk_end end = whole_walk_end(misc);
    if (end == WALK_SKIPPED)
        return false;
    return end == WALK_OUTERMOST || (end == WALK_FAULT ? tally->past_root : tally->user_root);
}
