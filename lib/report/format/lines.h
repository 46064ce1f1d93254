/* For the formats that print every sample: text that is made once and copied often. */
#pragma once

#include "base/buf.h"

/* Pieces of text by index. Zero is empty. */
struct lines {
    struct buf text;
    struct line {
        size_t start;
        size_t size; /* 0 until it is made */
    } * at;
    size_t capacity;
};

typedef void line_maker(struct buf *out, const void *context, u32 index);

void lines_make(struct lines *lines, u32 index, line_maker *make, const void *context);
void lines_free(struct lines *lines);

static inline void lines_put(struct buf *out, struct lines *lines, u32 index, line_maker *make,
                             const void *context)
{
    if (index >= lines->capacity || !lines->at[index].size)
        lines_make(lines, index, make, context);
    buf_add(out, lines->text.data + lines->at[index].start, lines->at[index].size);
}

/* These are printf's "%*u" and perf's "[CPU] " and "SECONDS: ", at a fraction of the cost. */
void lines_put_number(struct buf *out, u64 value, size_t width, char padding);
void lines_put_cpu(struct buf *out, u32 cpu);
void lines_put_time(struct buf *out, u64 ns);
