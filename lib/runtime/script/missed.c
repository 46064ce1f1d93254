#include "runtime/script/missed.h"

#include <stdlib.h>

#include "base/notes.h"
#include "runtime/script/carry.h"

enum {
    /* A process's first samples come before the recorder has found its interpreter. */
    MISSED_LEAST = 20,
    RECORDING_PERCENT = 1,
};

static const struct {
    const char *why, *fix;
} lacks[] = {
    [SCRIPT_LACKS_SNAPSHOTS] = {"the samples have no stack snapshots", "leave out --stacks fp"},
    [SCRIPT_LACKS_ROUTE] = {"only BPF or ptrace can read them at the instant of a sample",
                            "use --recorder ptrace as the process's user, or the builtin recorder "
                            "with CAP_BPF and CAP_PERFMON on Linux 5.10 or later"},
    [SCRIPT_LACKS_TABLE] = {"the recorder could not follow its threads",
                            "use --recorder ptrace, or record fewer interpreters at once"},
};

void script_count(struct script_count *count, const struct runtime *runtime,
                  const struct perf_event_attr *attr, bool has_frames)
{
    count->runtime = runtime;
    count->samples++;
    if (has_frames)
        return;
    count->missed++;
    count->lack = !(attr->sample_type & PERF_SAMPLE_STACK_USER) ? SCRIPT_LACKS_SNAPSHOTS
                  : script_attr_is_marked(attr)                 ? SCRIPT_LACKS_TABLE
                                                                : SCRIPT_LACKS_ROUTE;
}

void script_misses_add(struct script_misses *misses, pid_t pid, const struct script_count *count)
{
    if (count->missed * 2 <= count->samples ||
        (count->lack == SCRIPT_LACKS_TABLE && count->missed < MISSED_LEAST))
        return;
    misses->missed += count->missed;
    misses->processes++;
    if (count->missed > misses->worst.missed) {
        misses->worst = *count;
        misses->worst_pid = pid;
    }
}

void script_misses_note(const struct script_misses *misses)
{
    if (misses->missed < MISSED_LEAST || misses->missed * 100 < misses->samples * RECORDING_PERCENT)
        return;
    struct buf cause = {0};
    buf_printf(&cause, "the %s frames of process %d", misses->worst.runtime->language,
               misses->worst_pid);
    if (misses->processes > 1)
        buf_printf(&cause, " and %zu more", misses->processes - 1);
    buf_printf(&cause, " were not read: %s", lacks[misses->worst.lack].why);
    note_problem("script-frames", buf_cstr(&cause), lacks[misses->worst.lack].fix);
    buf_free(&cause);
}
