/* The records that describe what was there before a recording began. They have time 0, as perf's
 * do, unless `time` says otherwise. `id` is an id of the event whose `attr` shapes the trailers. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "os/maps.h"
#include "stream/record.h"

struct existing {
    struct buf *out; /* borrowed, like `attr` */
    const struct perf_event_attr *attr;
    u64 id;
    u64 time;
    bool with_data; /* also the mappings of files that are not executable */
};

/* Appends a COMM for each thread and an MMAP2 for each executable mapping. Returns 0, or a
 * negative errno if the mappings could not be read. */
int existing_process(const struct existing *existing, pid_t pid);
/* The halves of that. */
void existing_threads(const struct existing *existing, pid_t pid);
int existing_mappings(const struct existing *existing, pid_t pid);
void existing_mapping(const struct existing *existing, pid_t pid,
                      const struct proc_mapping *mapping);

/* Appends mappings for the kernel and its modules, where their addresses are not hidden. */
void existing_kernel(const struct existing *existing);
