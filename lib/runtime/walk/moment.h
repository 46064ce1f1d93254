/* Tells a sample that was taken moments ago from one that is being replayed. */
#pragma once

#include "stream/sample.h"
#include "symbols/capture/clock.h"

struct moments {
    bool live; /* the input is no file */
    u64 started;
    struct stream_clock clock;
};

void moments_init(struct moments *moments, int input);
/* The latest time, on CLOCK_MONOTONIC, at which the thread had the sample's stack. 0 if that is
 * unknown, was long ago, or was before we started. */
u64 moment_of(struct moments *moments, const struct record *record, const struct sample *sample,
              u64 now);
