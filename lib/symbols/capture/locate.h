/* Finds the file behind a mapping, proves that it is the one, and hands it to the copier. */
#pragma once

#include "stream/sideband.h"
#include "symbols/capture/copier.h"
#include "symbols/capture/roots.h"

/* Start with the first five set, and the rest zero. It borrows those. */
struct locator {
    struct copier *copier; /* NULL for ids alone */
    struct roots *roots;
    struct gate *own_root;
    struct gate *only_root; /* the one place to look, or NULL */
    pid_t only_pid;         /* the process whose root that is, or 0 */

    struct intern file_keys;
    struct seen_file *files; /* by the index in `file_keys` */
    size_t file_capacity;
    struct intern mapping_keys;
    u32 *file_by_mapping; /* index + 1 of the file that such a mapping last had */
    size_t mapping_capacity;
};

struct wanted {
    const struct mmap_record *mmap;
    struct build_id listed; /* what perf's table has for the path; size 0 if nothing */
    s64 mapped_by;          /* see stream_clock_latest */
    bool is_live;           /* the stream's pids are those of this machine, now */
    bool beside_perf;       /* we have the root that perf had when it made its table */
};

enum finding {
    FOUND,
    FOUND_NOT_ELF,
    /* Not found. A later one of these explains more than an earlier. */
    FILE_GONE,
    FILE_DIFFERS,
    FILE_DENIED,
    /* perf listed the id of the host's file for a process that ran another one. */
    FILE_MISLISTED,
};

enum finding locate(struct locator *locator, const struct wanted *wanted, struct build_id *id);
void locator_clear(struct locator *locator);
