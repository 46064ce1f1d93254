/* When HotSpot last freed code or classes. Memory is read after the sample, and by then an address
 * may hold another method. So what is read counts only for the time in which it cannot have
 * replaced, or been replaced by, anything else. */
#pragma once

#include "runtime/read/reader.h"

enum {
    MAJOR_COLLECTORS = 2
};

/* Times are on CLOCK_MONOTONIC. Zero is the start. */
struct reclaims {
    /* The addresses of the JVM's performance counters, or 0. */
    u64 unloaded_at;
    u64 entered_at[MAJOR_COLLECTORS];
    bool has_counters;
    u64 next_search;
    u64 origin; /* no earlier than the zero of the JVM's own clock; 0 if unknown */

    u64 unloaded;
    u64 collections; /* changes with each one that can free code */
    u32 epoch;       /* counts the changes that we have seen in those two */
    u64 checked;     /* the last time that we looked */
    u64 code_freed;  /* the last time, at the latest; 0 for never */
    u64 classes_freed;
};

/* The time in which an address is known to have held one thing. */
struct lifetime {
    u64 since;
    u64 until;
    u32 epoch;   /* in which it was last read */
    bool in_use; /* then, so that it lasts to the end of that epoch */
};

/* Looks at the JVM's counters. Do so after reading whatever is to get a lifetime. */
void reclaims_check(struct reclaims *reclaims, struct reading *reading);

/* Whether it is certain to have lasted until the sample's time, without being read again. */
bool lifetime_reaches(struct lifetime *lifetime, const struct reclaims *reclaims,
                      const struct reading *reading);
/* Call it just before reading a thing, and lifetime_settle after. */
struct lifetime lifetime_begin(const struct reclaims *reclaims);
/* `freed` is when the thing's kind was last freed, and `before` is the lifetime that it had if it
 * was there already, or NULL. */
void lifetime_settle(struct lifetime *lifetime, const struct reading *reading, u64 freed,
                     const struct lifetime *before);
