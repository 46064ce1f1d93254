/* A stretch of a trace's time, in seconds after its first sample or by the time of day. Zero is the
 * whole trace. */
#pragma once

#include "base/msg.h"

enum moment_kind {
    MOMENT_NONE,
    MOMENT_AFTER_START,
    MOMENT_OF_LOCAL_DAY,
    MOMENT_OF_UTC_DAY,
    MOMENT_DATED,
};

/* Nanoseconds after the first sample, after midnight, or since 1970. */
struct range_moment {
    enum moment_kind kind;
    s64 ns;
};

struct range {
    struct range_moment from;
    struct range_moment to;
};

/* "FROM-TO", of which one may be left out. Each is a duration, or "[YYYY-MM-DDT]HH:MM[:SS[.F]][Z]",
 * which is local time unless it ends in Z. */
bool range_parse(struct range *range, const char *text);
bool range_is_whole(const struct range *range);
/* Counts both ends from the first sample, which came at `wall_start` (0 if unknown). A time of day
 * is the one nearest to that. */
int range_resolve(struct range *range, s64 wall_start, const char *trace, struct error *err);
/* Cuts a span of time, counted from the first sample, to a resolved range. False if none is left.
 */
bool range_clip(const struct range *range, s64 *start, u64 *length);

struct range_text {
    char text[48];
};

/* "2026-03-01 14:03:10 CET". */
struct range_text range_local_time(s64 wall_time);
