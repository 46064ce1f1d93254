/* The part of a stack that lies beyond its snapshot, from the thread's own memory. That is read
 * after the sample, while the thread runs on. So a word is taken only if it was the same in reads
 * before and after the sample's time, and in more of them the more often it has changed. The other
 * words are given as zero, which ends the walk where it needs one. */
#pragma once

#include "runtime/read/reader.h"

/* Zero is empty. It serves one walk at a time; free `bytes`. */
struct stack_copy {
    struct buf bytes;
    u64 serial;      /* of the walk that it is for */
    size_t snapshot; /* how many of the bytes came with the sample */
    bool ended;      /* no more can be had */
    int at_rest;     /* 1 if the whole snapshot is still in memory, -1 if not, 0 until asked */
};

/* If the frame is near the end of frame->stack, points that at a longer copy. */
void stack_extend(struct stack_copy *copy, struct reading *reading, struct walk_frame *frame);

static inline bool stack_was_extended(const struct stack_copy *copy, const struct walk_frame *frame)
{
    return copy->serial == frame->serial && copy->snapshot;
}
