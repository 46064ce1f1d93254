/* Writes a file, packed or not, in runs that may be filled side by side. The first failure is kept,
 * and ends the writing. */
#pragma once

#include "base/buf.h"
#include "symbols/io/contents.h"

/* Set the first five, and leave the rest zero. The descriptor is borrowed. */
struct output {
    int fd;
    bool packed;
    /* Files may share a count of bytes, or have NULL. One that takes it past `shared_limit`, or
     * that adds more than `own_limit` to it, fails with EDQUOT. */
    _Atomic u64 *shared_size;
    u64 shared_limit;
    u64 own_limit;

    int status;
    u64 counted; /* this file's part of `shared_size` */
    u64 size;    /* unpacked */
    u64 written;
    struct buf places;
    struct ZSTD_CCtx_s *zstd;
};

/* Bytes that follow one another. What lies between two runs reads as zeros. */
struct output_run {
    struct output *output;
    u64 start; /* of `pending` */
    struct buf pending;
};

/* A run that begins at `offset` or, in a packed file, at the next block. */
struct output_run output_run_from(struct output *output, u64 offset);
void output_add(struct output_run *run, const void *data, size_t size);
/* Adds the whole of a window. */
void output_copy(struct output_run *run, struct window *from);
void output_run_end(struct output_run *run);

static inline u64 output_position(const struct output_run *run)
{
    return run->start + run->pending.size;
}

/* Call it after the last run has ended. Returns 0 or a negative errno. */
int output_finish(struct output *output);
