/* Notes the interpreters whose samples came without their frames, and what would bring them. */
#pragma once

#include "runtime/runtime.h"
#include "stream/record.h"

enum script_lack {
    SCRIPT_LACKS_SNAPSHOTS,
    SCRIPT_LACKS_ROUTE, /* the recorder copies no frames */
    SCRIPT_LACKS_TABLE, /* it does, but not this process's */
};

/* Of one process. Zero is none. */
struct script_count {
    const struct runtime *runtime;
    u64 samples;
    u64 missed;
    enum script_lack lack;
};

/* Of all. Zero is none. */
struct script_misses {
    u64 samples; /* for the caller to count, of any process */
    u64 missed;
    size_t processes;
    pid_t worst_pid;
    struct script_count worst;
};

void script_count(struct script_count *count, const struct runtime *runtime,
                  const struct perf_event_attr *attr, bool has_frames);
/* Once a process's count is complete. */
void script_misses_add(struct script_misses *misses, pid_t pid, const struct script_count *count);
void script_misses_note(const struct script_misses *misses);
