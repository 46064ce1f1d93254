/* Stack snapshots as their differences from earlier ones. Most of a stack stays as it is between
 * two samples, and would otherwise cross every pipe up to stackwalk each time.
 *
 * Both ends keep the same mirror of recent stacks, so the reader must get every such sample, in the
 * order in which they were written. No other program can read their snapshots. */
#pragma once

#include "stream/sample.h"

enum {
    MISC_STACK_DIFF = 1 << 8, /* in a sample's `misc`, where perf has no use for it */
    DIFFS_STACK_MAX = 32 << 10,
    DIFFS_LANES_MAX = 512,
};

/* Zero is empty. */
struct diffs {
    u8 *lanes[DIFFS_LANES_MAX]; /* the mirror; NULL until they are used */
    u32 lane_count;
    struct buf stack;
    struct buf record;
};

/* For a writer: makes room for as many threads as such a machine keeps busy. */
void diffs_plan(struct diffs *diffs, size_t cpu_count);
/* As sample_encode. `sp` is the address of the snapshot's first byte. */
bool diffs_encode(struct diffs *diffs, struct buf *out, const struct perf_event_attr *attr,
                  const struct sample *sample, u64 sp);
/* Makes a sample that has MISC_STACK_DIFF whole, until the next call. False if it is damaged. */
bool diffs_restore(struct diffs *diffs, struct record *record);
void diffs_free(struct diffs *diffs);
