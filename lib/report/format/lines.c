#include "report/format/lines.h"

#include <stdlib.h>

void lines_make(struct lines *lines, u32 index, line_maker *make, const void *context)
{
    GROW(lines->at, lines->capacity, (size_t)index + 1);
    size_t start = lines->text.size;
    make(&lines->text, context, index);
    lines->at[index] = (struct line){start, lines->text.size - start};
}

void lines_free(struct lines *lines)
{
    buf_free(&lines->text);
    free(lines->at);
    *lines = (struct lines){0};
}

void lines_put_number(struct buf *out, u64 value, size_t width, char padding)
{
    char digits[24], *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + value % 10);
    while (value /= 10);
    while (first > digits && (size_t)(end - first) < width)
        *--first = padding;
    buf_add(out, first, (size_t)(end - first));
}

void lines_put_cpu(struct buf *out, u32 cpu)
{
    buf_u8(out, '[');
    lines_put_number(out, cpu, 3, '0');
    buf_puts(out, "] ");
}

void lines_put_time(struct buf *out, u64 ns)
{
    lines_put_number(out, ns / NS_PER_SECOND, 5, ' ');
    buf_u8(out, '.');
    lines_put_number(out, ns % NS_PER_SECOND / 1000, 6, '0');
    buf_puts(out, ": ");
}
