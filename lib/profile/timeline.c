#include "profile/timeline.h"

#include <stdlib.h>

/* Years beyond any recording, and far enough from overflow. */
#define TIME_LIMIT ((s64)1 << 58)

static s64 divide_down(s64 value, s64 by)
{
    return value / by - (value % by < 0);
}

s64 timeline_width(const struct timeline *timeline)
{
    return (s64)NS_PER_MS << timeline->doublings;
}

static void add_to_cell(struct map *cells, u32 row, s64 bucket, u64 weight)
{
    if (weight)
        map_put(cells, (u64)row << 32 | (u32)bucket)->number += weight;
}

/* Widens the buckets until both times fit, with time 0 always in range. */
static void cover(struct timeline *timeline, s64 from, s64 to)
{
    s64 first = MIN(timeline->first, divide_down(from, timeline_width(timeline)));
    s64 last = MAX(timeline->last, divide_down(to, timeline_width(timeline)));
    s64 factor = 1;
    for (; last - first >= TIMELINE_BUCKETS_MAX; factor *= 2) {
        first = divide_down(first, 2);
        last = divide_down(last, 2);
        timeline->doublings++;
    }
    timeline->first = first;
    timeline->last = last;
    if (factor == 1)
        return;
    struct map wider = {0};
    MAP_EACH(cell, &timeline->cells)
    add_to_cell(&wider, cell->key >> 32, divide_down((s32)cell->key, factor), cell->number);
    map_free(&timeline->cells);
    timeline->cells = wider;
}

void timeline_add(struct timeline *timeline, u32 row, s64 start, u64 length, u64 weight)
{
    start = MAX(-TIME_LIMIT, MIN(start, TIME_LIMIT));
    s64 end = start + (s64)MAX(1, MIN(length, (u64)TIME_LIMIT));
    cover(timeline, start, end - 1);

    s64 width = timeline_width(timeline);
    s64 bucket = divide_down(start, width);
    u64 given = 0;
    for (; (bucket + 1) * width < end; bucket++) {
        double part = (double)((bucket + 1) * width - start) / (double)(end - start);
        u64 due = MIN(weight, (u64)(part * (double)weight));
        add_to_cell(&timeline->cells, row, bucket, due - given);
        given = due;
    }
    add_to_cell(&timeline->cells, row, bucket, weight - given);
}

static int by_row_and_bucket(const void *left, const void *right)
{
    const struct timeline_cell *a = left, *b = right;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    return (int)a->bucket - (int)b->bucket;
}

struct timeline_cell *timeline_cells(const struct timeline *timeline)
{
    struct timeline_cell *cells = xcalloc(timeline->cells.count + 1, sizeof *cells);
    size_t count = 0;
    MAP_EACH(cell, &timeline->cells)
    {
        u32 bucket = (u32)((s32)cell->key - timeline->first);
        cells[count++] = (struct timeline_cell){cell->key >> 32, bucket, cell->number};
    }
    qsort(cells, count, sizeof *cells, by_row_and_bucket);
    return cells;
}

void timeline_free(struct timeline *timeline)
{
    map_free(&timeline->cells);
    *timeline = (struct timeline){0};
}
