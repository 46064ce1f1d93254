/* The options that recorders share. A tool's table lists the ones that it takes. */
#pragma once

#include "os/target.h"

enum stacks_mode {
    STACKS_AUTO,
    STACKS_FP,
    STACKS_DWARF,
};

/* Zero means that an option was not given. It owns the target, and borrows `event`. */
struct recorder_options {
    struct target target;
    u64 rate;
    const char *event;
    enum stacks_mode stacks;
    u64 duration_ns;
    u64 buffer_size;
    u32 snapshot_size; /* the most stack that a sample carries; a multiple of 8 */
    bool snapshot_diffs;
    bool thread_time;
    bool off_cpu;
    bool locks; /* of the blocked time; `off_cpu` is then set too */
    bool memory;
    bool no_wake;     /* runtimes are asked for nothing */
    u64 max_slowdown; /* in percent */
};

enum {
    RECORDER_RATE = 0x6100,
    RECORDER_EVENT,
    RECORDER_STACKS,
    RECORDER_DURATION,
    RECORDER_BUFFER_SIZE,
    RECORDER_THREAD_TIME,
    RECORDER_OFF_CPU,
    RECORDER_LOCKS,
    RECORDER_SNAPSHOT_SIZE,
    RECORDER_SNAPSHOT_DIFFS,
    RECORDER_MEMORY,
    RECORDER_MAX_SLOWDOWN,
    RECORDER_NO_WAKE,
};

/* clang-format off */
#define OPTION_RATE {"rate", required_argument, NULL, RECORDER_RATE}
#define OPTION_EVENT {"event", required_argument, NULL, RECORDER_EVENT}
#define OPTION_STACKS {"stacks", required_argument, NULL, RECORDER_STACKS}
#define OPTION_DURATION {"duration", required_argument, NULL, RECORDER_DURATION}
#define OPTION_BUFFER_SIZE {"buffer-size", required_argument, NULL, RECORDER_BUFFER_SIZE}
#define OPTION_SNAPSHOT_SIZE {"snapshot-size", required_argument, NULL, RECORDER_SNAPSHOT_SIZE}
#define OPTION_SNAPSHOT_DIFFS {"snapshot-diffs", no_argument, NULL, RECORDER_SNAPSHOT_DIFFS}
#define OPTION_LOCKS {"locks", no_argument, NULL, RECORDER_LOCKS}
#define OPTION_THREAD_TIME {"thread-time", no_argument, NULL, RECORDER_THREAD_TIME}
#define OPTION_OFF_CPU {"off-cpu", no_argument, NULL, RECORDER_OFF_CPU}
#define OPTION_MEMORY {"memory", no_argument, NULL, RECORDER_MEMORY}
#define OPTION_NO_WAKE {"no-wake", no_argument, NULL, RECORDER_NO_WAKE}
#define OPTION_MAX_SLOWDOWN {"max-slowdown", required_argument, NULL, RECORDER_MAX_SLOWDOWN}
/* clang-format on */

/* Takes one of those, or one of TARGET_OPTIONS. Returns 0, or a negative errno for misuse. */
int recorder_option(struct recorder_options *options, int option, const char *value,
                    struct error *err);

/* How large each CPU's ring should be, and how much stack a sample may carry in a ring of that
 * size. Both shrink as cores are added, so that the total stays within what a pipe can take. */
size_t recorder_ring_size(size_t cpu_count);
u32 recorder_snapshot_size(size_t ring_size, u64 rate);

enum {
    RECORDER_DEFAULT_RATE = 1000,
    RECORDER_SNAPSHOT_MIN = 512,
    RECORDER_SNAPSHOT_MAX = 32768,
};
