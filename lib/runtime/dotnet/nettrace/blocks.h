/* Cuts a nettrace (versions 4 and 5, as NetTraceFormat_v5.md in microsoft/perfview has them) into
 * its blocks as the bytes arrive. Whole blocks and then NETTRACE_END_TAG are a valid file. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "base/msg.h"

enum {
    NETTRACE_END_TAG = 1,
    NETTRACE_BLOCK_MAX = 64 << 20, /* a runtime writes 100 KiB at a time */
};

enum block_kind {
    BLOCK_TRACE, /* the first, with the file's magic before it */
    BLOCK_METADATA,
    BLOCK_EVENTS,
    BLOCK_SEQUENCE_POINT,
    BLOCK_STACKS,
    BLOCK_OTHER,
    BLOCK_END,
};

/* It borrows its bytes until the next blocks_fill or blocks_add. */
struct block {
    enum block_kind kind;
    const u8 *data;
    size_t size;
    struct cursor payload;
};

/* Zero is empty. */
struct blocks {
    struct buf pending;
    size_t start; /* of the bytes in `pending` that no block has taken */
    u64 offset;   /* the same place in the file */
    bool ended;
};

/* One read(2), with its result. */
ssize_t blocks_fill(struct blocks *blocks, int fd);
void blocks_add(struct blocks *blocks, const void *data, size_t size);
/* 1 with a block; 0 if it needs more bytes, or has ended; or a negative errno. */
int blocks_next(struct blocks *blocks, struct block *block, struct error *err);
void blocks_free(struct blocks *blocks);
