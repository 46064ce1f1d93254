#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void buf_grow(struct buf *buf, size_t more)
{
    if (buf->data && buf->capacity - buf->size >= more)
        return;
    buf->capacity = MAX(buf->size + more, buf->capacity * 2 + 64);
    buf->data = xrealloc(buf->data, buf->capacity, 1);
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    for (size_t room = 128;;) {
        buf_grow(buf, room);
        va_list args;
        va_start(args, format);
        int length = vsnprintf((char *)buf->data + buf->size, room, format, args);
        va_end(args);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            buf->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

static inline void add_digits(struct buf *buf, u64 value, unsigned base)
{
    char digits[20];
    size_t at = sizeof digits;
    do {
        digits[--at] = "0123456789abcdef"[value % base];
        value /= base;
    } while (value);
    buf_add(buf, digits + at, sizeof digits - at);
}

void buf_decimal(struct buf *buf, u64 value)
{
    add_digits(buf, value, 10);
}

void buf_hex(struct buf *buf, u64 value)
{
    add_digits(buf, value, 16);
}

void buf_align(struct buf *buf, size_t alignment)
{
    buf_zeros(buf, (alignment - buf->size % alignment) % alignment);
}

char *buf_cstr(struct buf *buf)
{
    buf_grow(buf, 1);
    buf->data[buf->size] = '\0';
    return (char *)buf->data;
}
