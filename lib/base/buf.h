/* A growable run of bytes. Zero is empty; the holder owns `data` until buf_free. */
#pragma once

#include <string.h>

#include "base/base.h"

struct buf {
    u8 *data;
    size_t size;
    size_t capacity;
};

void buf_grow(struct buf *buf, size_t more);
void buf_free(struct buf *buf);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
void buf_decimal(struct buf *buf, u64 value);
void buf_hex(struct buf *buf, u64 value);
/* Appends zeros up to a multiple of `alignment`. */
void buf_align(struct buf *buf, size_t alignment);
/* The contents as a C string, valid until the next change. The NUL is not counted. */
char *buf_cstr(struct buf *buf);

/* Appends `size` bytes for the caller to fill. */
static inline u8 *buf_extend(struct buf *buf, size_t size)
{
    if (!buf->data || buf->capacity - buf->size < size)
        buf_grow(buf, size);
    buf->size += size;
    return buf->data + buf->size - size;
}

static inline void buf_add(struct buf *buf, const void *data, size_t size)
{
    if (size)
        memcpy(buf_extend(buf, size), data, size);
}

static inline void buf_zeros(struct buf *buf, size_t size)
{
    memset(buf_extend(buf, size), 0, size);
}

static inline void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

/* buf_u8, buf_u16, buf_u32 and buf_u64 append in host byte order. */
#define DEFINE_BUF_PUT(type)                                   \
    static inline void buf_##type(struct buf *buf, type value) \
    {                                                          \
        buf_add(buf, &value, sizeof value);                    \
    }
DEFINE_BUF_PUT(u8)
DEFINE_BUF_PUT(u16)
DEFINE_BUF_PUT(u32)
DEFINE_BUF_PUT(u64)
