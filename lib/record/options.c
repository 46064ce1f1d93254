#include "record/options.h"

#include <errno.h>

#include "base/text.h"
#include "base/units.h"

enum {
    RATE_MAX = 100000,
    RINGS_TOTAL = 32 << 20,
    RING_MIN = 1 << 20,
    RING_MAX = 8 << 20,
    SNAPSHOT_USUAL_MIN = 8192, /* perf's default */
    RING_MILLISECONDS = 128,   /* how long a ring should last while its reader waits for a CPU */
    RING_SAMPLES_MIN = 32,
};

static bool parse_stacks(const char *text, enum stacks_mode *mode)
{
    static const char *const names[] = {"auto", "fp", "dwarf"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            *mode = (enum stacks_mode)i;
            return true;
        }
    }
    return false;
}

static bool parse_snapshot_size(const char *text, u32 *size)
{
    u64 bytes;
    if (!parse_size(text, &bytes) || bytes < RECORDER_SNAPSHOT_MIN || bytes > RECORDER_SNAPSHOT_MAX)
        return false;
    *size = (u32)bytes & ~7U;
    return true;
}

static bool parse_slowdown(const char *text, u64 *percent)
{
    size_t length = strlen(text) - ends_with(text, "%");
    return length <= 3 && parse_u64(strndupa(text, length), percent) && *percent && *percent <= 100;
}

static int expect(bool valid, const char *name, const char *wanted, const char *value,
                  struct error *err)
{
    return valid ? 0 : fail(err, EINVAL, "option '--%s' needs %s, not '%s'", name, wanted, value);
}

int recorder_option(struct recorder_options *options, int option, const char *value,
                    struct error *err)
{
    switch (option) {
    case RECORDER_RATE:
        return expect(parse_u64(value, &options->rate) && options->rate &&
                          options->rate <= RATE_MAX,
                      "rate", "a number from 1 to 100000", value, err);
    case RECORDER_EVENT:
        options->event = value;
        return expect(*value, "event", "an event's name", value, err);
    case RECORDER_STACKS:
        return expect(parse_stacks(value, &options->stacks), "stacks", "auto, fp or dwarf", value,
                      err);
    case RECORDER_DURATION:
        return expect(parse_duration(value, &options->duration_ns) && options->duration_ns,
                      "duration", "a time above zero, such as 30, 500ms, 30s, 2m or 1h", value,
                      err);
    case RECORDER_BUFFER_SIZE:
        return expect(parse_size(value, &options->buffer_size) && options->buffer_size >= 65536 &&
                          options->buffer_size <= 1 << 30,
                      "buffer-size", "a size from 64k to 1G", value, err);
    case RECORDER_SNAPSHOT_SIZE:
        return expect(parse_snapshot_size(value, &options->snapshot_size), "snapshot-size",
                      "a size from 512 to 32k", value, err);
    case RECORDER_SNAPSHOT_DIFFS:
        options->snapshot_diffs = true;
        return 0;
    case RECORDER_LOCKS:
        options->locks = true;
        return recorder_option(options, RECORDER_OFF_CPU, value, err);
    case RECORDER_MEMORY:
        options->memory = true;
        return 0;
    case RECORDER_NO_WAKE:
        options->no_wake = true;
        return 0;
    case RECORDER_MAX_SLOWDOWN:
        return expect(parse_slowdown(value, &options->max_slowdown), "max-slowdown",
                      "a percentage from 1 to 100", value, err);
    case RECORDER_THREAD_TIME:
    case RECORDER_OFF_CPU:
        *(option == RECORDER_OFF_CPU ? &options->off_cpu : &options->thread_time) = true;
        if (options->thread_time && options->off_cpu)
            return fail(err, EINVAL, "give only one of --thread-time and --off-cpu");
        return 0;
    default:
        return target_option(&options->target, option, value, err);
    }
}

size_t recorder_ring_size(size_t cpu_count)
{
    size_t size = RING_MAX;
    while (size > RING_MIN && size * cpu_count > RINGS_TOTAL)
        size /= 2;
    return size;
}

u32 recorder_snapshot_size(size_t ring_size, u64 rate)
{
    u64 samples = MAX(rate * RING_MILLISECONDS / 1000, RING_SAMPLES_MIN);
    u32 size = RECORDER_SNAPSHOT_MAX;
    while (size > SNAPSHOT_USUAL_MIN && size * samples > ring_size)
        size /= 2;
    return (u32)MIN(size, ring_size / RING_SAMPLES_MIN);
}
