/* The latest stretch of a recording that runs on, with its code named. */
#pragma once

#include "base/msg.h"
#include "report/profile/profile.h"

/* Zero but for the paths, which it borrows, and `until`, where the first stretch is to begin. */
struct live_window {
    const char *path; /* a spool that holds at least the last few seconds */
    const char *store;
    u64 from, until; /* on CLOCK_MONOTONIC */
    struct profile profile;
};

/* Moves on to all that has arrived since `until`. Returns 1, or 0 with nothing changed if that is
 * too little, or a negative errno. `last`: the recording has ended, so nothing is on its way. */
int live_window_advance(struct live_window *latest, bool last, struct error *err);
void live_window_free(struct live_window *latest);
