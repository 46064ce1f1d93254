/* Bounded reads of another process's memory, which changes as we read and may hold anything.
 * As with a cursor, a read that fails gives zeros and sets `bad`, so a reader checks once. */
#pragma once

#include "base/buf.h"

enum {
    MEMORY_BLOCK_SIZE = 512,
    MEMORY_BLOCKS = 16,
    MEMORY_FETCHES_MAX = 50000, /* between refreshes: it ends a walk that follows a cycle */
};

/* Start with only `fetch` and `source` set. */
struct memory {
    /* All of it or nothing. Returns 0, -ESRCH once the process has gone, or another -errno. */
    int (*fetch)(void *source, u64 address, void *out, size_t size);
    void *source;
    bool bad;  /* the reader may clear it, to try another way */
    bool gone; /* for good: the process has ended, or runs another program */

    u32 fetches;
    u32 next_block;
    u64 tags[MEMORY_BLOCKS]; /* a block's address plus one, or 0 */
    u8 blocks[MEMORY_BLOCKS][MEMORY_BLOCK_SIZE];
};

/* Small reads are served from copies of the blocks around them. This drops the copies, clears
 * `bad` and allows MEMORY_FETCHES_MAX more fetches. It is done before every walk. */
void memory_refresh(struct memory *memory);

/* Only drops the copies. */
void memory_drop_copies(struct memory *memory);

bool memory_copy(struct memory *memory, u64 address, void *out, size_t size);
/* The same from the process itself, never from a copy: to see whether something has changed. */
bool memory_copy_now(struct memory *memory, u64 address, void *out, size_t size);
/* Appends. Bound a size that was read from the process first. */
bool memory_append(struct memory *memory, u64 address, size_t size, struct buf *out);
/* False, with `out` empty, unless the string and its NUL fit. Only a failed read sets `bad`. */
bool memory_string(struct memory *memory, u64 address, char *out, size_t capacity);

/* memory_u8, memory_u16, memory_u32, memory_s32 and memory_u64 read at any alignment. */
#define DEFINE_MEMORY_GET(type)                                          \
    static inline type memory_##type(struct memory *memory, u64 address) \
    {                                                                    \
        type value;                                                      \
        memory_copy(memory, address, &value, sizeof value);              \
        return value;                                                    \
    }
DEFINE_MEMORY_GET(u8)
DEFINE_MEMORY_GET(u16)
DEFINE_MEMORY_GET(u32)
DEFINE_MEMORY_GET(s32)
DEFINE_MEMORY_GET(u64)
