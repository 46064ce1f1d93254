#include "symbols/capture/clock.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SLACK_NS = 1000000,
    DRIFT_DIVISOR = 2000, /* NTP slews one clock and not the other, by 500 ppm at most */
};

void stream_clock_init(struct stream_clock *clock, int input)
{
    struct stat info;
    bool is_file = fstat(input, &info) == 0 && S_ISREG(info.st_mode);
    *clock = (struct stream_clock){.ended = is_file ? timespec_ns(info.st_mtim) : INT64_MAX};
}

/* No call reads perf's default clock, so have the kernel stamp a record with it. */
static bool measure_offset(s64 *offset)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER0,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .exclude_kernel = 1,
        .comm = 1,
        .sample_id_all = 1,
    };
    /* A seccomp filter may answer the call with death. */
    int fd = prctl(PR_GET_SECCOMP) ? -1 : (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    if (fd < 0)
        return false;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    u8 *ring = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (ring == MAP_FAILED)
        return false;
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, name);
    u64 now = monotonic_ns();
    struct record record;
    bool stamped = record_frame(ring + page, page, &record) && record.type == PERF_RECORD_COMM;
    if (stamped)
        *offset = (s64)(now - u64_at(record.data + record.size - sizeof(u64), 0));
    munmap(ring, 2 * page);
    return stamped;
}

s64 stream_clock_latest(struct stream_clock *clock, const struct record *record)
{
    if (!record->time || !record->event)
        return clock->ended;
    const struct perf_event_attr *attr = &record->event->attr;
    if (!attr->use_clockid && !clock->measured) {
        clock->measured = true;
        clock->has_offset = measure_offset(&clock->offset);
    }
    if (attr->use_clockid ? attr->clockid != CLOCK_MONOTONIC : !clock->has_offset)
        return clock->ended;

    /* A time from an earlier boot comes out too late, which refuses nothing. */
    u64 now = monotonic_ns(), then = record->time + (attr->use_clockid ? 0 : (u64)clock->offset);
    s64 wall = (s64)clock_ns(CLOCK_REALTIME);
    if (then > now)
        return clock->ended;
    u64 age = now - then, drift = attr->use_clockid ? 0 : age / DRIFT_DIVISOR;
    s64 latest = wall - (s64)(age - drift) + SLACK_NS;
    return MIN(latest, clock->ended);
}
