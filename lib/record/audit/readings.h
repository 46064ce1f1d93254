/* The accounts over time, so that a stretch of a recording can be audited while it runs on.
 *
 * They lie beside the notes, in $PERFPIPE_NOTES.readings. The file is only appended to or replaced,
 * and stays small: readings far older than $PERFPIPE_KEEP are dropped, and the rest are thinned. */
#pragma once

#include "base/base.h"

/* Each count runs from the start of the recording. Times are nanoseconds. */
struct reading {
    u64 time;
    u64 cpu_all;
    u64 cpu_system;
    u64 threads;
    u64 millicores; /* 0 without a quota */
    u64 periods;
    u64 throttled;
    u64 throttled_ns;
};

/* Zero is empty. It owns the string. */
struct readings {
    size_t count;
    char *quota_folder;
};

/* `quota_folder` may be NULL. */
void readings_add(struct readings *readings, const struct reading *reading,
                  const char *quota_folder);
void readings_free(struct readings *readings);

/* Notes the audit's facts for the first to the last reading inside this window, if there are two.
 */
void readings_note_window(u64 from, u64 until);
/* How many cores the target used between those two; NAN unless they are half a second apart. */
double readings_cores(u64 from, u64 until);
