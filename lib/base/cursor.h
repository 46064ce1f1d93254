/* The one way to read outside bytes. A read past the end gives zero or NULL and sets `bad` for
 * good, so a parser checks once, at its end. The cursor borrows the bytes. */
#pragma once

#include <string.h>

#include "base/base.h"

struct cursor {
    const u8 *at;
    const u8 *end;
    bool bad;
};

static inline struct cursor cursor_of(const void *data, size_t size)
{
    const u8 *start = data ? data : (const u8 *)"";
    return (struct cursor){start, start + (data ? size : 0), false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline const void *cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->bad = true;
    return NULL;
}

static inline const void *cursor_take(struct cursor *cursor, u64 size)
{
    if (size > cursor_left(cursor))
        return cursor_fail(cursor);
    cursor->at += size;
    return cursor->at - size;
}

static inline const void *cursor_array(struct cursor *cursor, u64 count, size_t element_size)
{
    u64 size;
    if (__builtin_mul_overflow(count, element_size, &size))
        return cursor_fail(cursor);
    return cursor_take(cursor, size);
}

/* The next `size` bytes, as a cursor of their own. */
static inline struct cursor cursor_slice(struct cursor *cursor, u64 size)
{
    struct cursor slice = cursor_of(cursor_take(cursor, size), size);
    slice.bad = cursor->bad;
    return slice;
}

static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
    const void *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

/* A string whose NUL lies inside the cursor. */
static inline const char *cursor_string(struct cursor *cursor)
{
    const u8 *nul = memchr(cursor->at, 0, cursor_left(cursor));
    return nul ? cursor_take(cursor, (u64)(nul - cursor->at) + 1) : cursor_fail(cursor);
}

/* cursor_u8, cursor_u16, cursor_u32 and cursor_u64 read host byte order, at any alignment. */
#define DEFINE_CURSOR_GET(type)                             \
    static inline type cursor_##type(struct cursor *cursor) \
    {                                                       \
        type value;                                         \
        cursor_copy(cursor, &value, sizeof value);          \
        return value;                                       \
    }
DEFINE_CURSOR_GET(u8)
DEFINE_CURSOR_GET(u16)
DEFINE_CURSOR_GET(u32)
DEFINE_CURSOR_GET(u64)

/* Element `index` of an array that cursor_array returned, which may be unaligned. */
static inline u64 u64_at(const void *array, size_t index)
{
    u64 value;
    memcpy(&value, (const u8 *)array + index * sizeof value, sizeof value);
    return value;
}

/* Unsigned LEB128, which is also the varint of protobuf and nettrace. */
static inline u64 cursor_uleb(struct cursor *cursor)
{
    u64 value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        u8 byte = cursor_u8(cursor);
        value |= (u64)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    cursor_fail(cursor);
    return 0;
}
