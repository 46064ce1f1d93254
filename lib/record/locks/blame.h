/* Finds who held the lock during each wait, and writes the two stacks as one sample. At any instant
 * the holder is the thread that releases the lock next. */
#pragma once

#include "record/waits/relay.h"

/* A wait, or a release, which has no length. */
struct lock_event {
    struct sample_id who;
    u16 misc;
    bool own_word; /* see LOCK_OWN_WORD */
    bool written;
    u64 futex; /* 0 if it is unknown */
    u64 length;
    u64 step;  /* between the instants that it stands for */
    u64 woken; /* from then on it waited only for a CPU */
    u64 reach; /* the end of its thread's unbroken run of waits on this futex */
    struct buf chain;
};

struct lock_events {
    struct lock_event *items;
    size_t count;
    size_t capacity;
};

/* Set `relay` (borrowed); the rest starts as zero. */
struct blame {
    struct relay *relay;
    struct lock_events waits, releases;
    u64 next_settling;
    struct buf chain, out;
    u64 waited_ns;
    u64 alone_ns; /* of that, with no holder */
};

/* In time order. It takes over the chain. */
void blame_add(struct blame *blame, const struct lock_event *event);
/* Writes the waits whose releases must have come by `time`. */
void blame_advance(struct blame *blame, u64 time);
/* Writes all the waits of a process, or with -1 of every one. */
void blame_end(struct blame *blame, s32 pid);
/* When the first wait that is yet to be written began; UINT64_MAX if there is none. */
u64 blame_oldest(const struct blame *blame);
void blame_free(struct blame *blame);
