/* Tells sleep from the wait for a CPU that follows a wake-up. Switches show only their sum. But the
 * kernel adds up each thread's time in run queues, and what preemptions do not explain of that
 * followed the wake-ups. So a thread's sleeps are kept until its count has been read again. */
#pragma once

#include "record/waits/relay.h"

/* Zero is empty. */
struct delays {
    struct buf sleeps; /* each as a struct sleep and its stack */
    size_t count;
    u64 oldest;  /* when the first of them ended */
    s64 balance; /* queue time since the last settlement, less the preemptions seen */
    bool based;  /* `queued` is where the balance starts from */
    u64 queued;  /* the kernel's count at the last settlement */
    u64 reading; /* a later count, to be settled when the stream has reached... */
    u64 read_at; /* ...this time; 0 if there is none */
};

/* `stack` is as for waits_put. */
void delays_add_sleep(struct delays *delays, struct relay *relay, const struct buf *stack,
                      u64 begin, u64 end);
/* If the stream has reached the reading, writes the sleeps, each with its share of the delay. */
void delays_settle(struct delays *delays, struct relay *relay, u64 time);
/* Writes them as they are, for when no reading will come in time. */
void delays_give_up(struct delays *delays, struct relay *relay);
