/* When a mapping was made, on the clock that stamps files. A file that changed after that is not
 * the one that was mapped, whatever its inode. */
#pragma once

#include <time.h>

#include "stream/record.h"

struct stream_clock {
    s64 ended; /* the input file's last change; for a pipe, never */
    bool measured;
    bool has_offset;
    s64 offset; /* from perf's default clock to CLOCK_MONOTONIC */
};

void stream_clock_init(struct stream_clock *clock, int input);
/* The latest wall-clock time at which the record can have been made; INT64_MAX if nothing tells. */
s64 stream_clock_latest(struct stream_clock *clock, const struct record *record);

static inline s64 timespec_ns(struct timespec time)
{
    return (s64)ns_of(time);
}
