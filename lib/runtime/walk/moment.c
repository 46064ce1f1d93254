#include "runtime/walk/moment.h"

#include <sys/stat.h>

#define AGE_MAX (60 * NS_PER_SECOND)
#define HEAD_START NS_PER_SECOND /* the recorder may start before us */

void moments_init(struct moments *moments, int input)
{
    struct stat info;
    moments->live = fstat(input, &info) == 0 && !S_ISREG(info.st_mode);
    moments->started = monotonic_ns();
    stream_clock_init(&moments->clock, input);
}

u64 moment_of(struct moments *moments, const struct record *record, const struct sample *sample,
              u64 now)
{
    const struct perf_event_attr *attr = &record->event->attr;
    u64 time = record->time;
    if (!attr->use_clockid || attr->clockid != CLOCK_MONOTONIC) {
        if (stream_clock_latest(&moments->clock, record) == INT64_MAX)
            return 0;
        time += (u64)moments->clock.offset;
    }
    if (!record->time || time > now)
        return 0;
    /* A thread keeps its stack for as long as it waits. */
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT)
        time += MIN(sample->period, now - time);
    return now - time < AGE_MAX && time + HEAD_START > moments->started ? time : 0;
}
