#include "report/profile/timeline.h"

#include <stdlib.h>

/* Years beyond any recording, and far enough from overflow. */
#define TIME_LIMIT ((s64)1 << 58)

enum {
    BUCKETS_MIN = 16
};

static s64 divide_down(s64 value, s64 by)
{
    return value / by - (value % by < 0);
}

s64 timeline_width(const struct timeline *timeline)
{
    return (s64)NS_PER_MS << timeline->doublings;
}

static int by_row_and_bucket(const void *left, const void *right)
{
    const struct timeline_cell *a = left, *b = right;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    return (a->bucket > b->bucket) - (a->bucket < b->bucket);
}

void timeline_sort(struct timeline *timeline)
{
    struct timeline_cell *cells = timeline->cells;
    size_t kept = 0;
    if (!timeline->count)
        return;
    qsort(cells, timeline->count, sizeof *cells, by_row_and_bucket);
    for (size_t i = 1; i < timeline->count; i++) {
        if (by_row_and_bucket(&cells[kept], &cells[i]) == 0)
            cells[kept].weight += cells[i].weight;
        else
            cells[++kept] = cells[i];
    }
    timeline->count = kept + 1;
}

/* Cells that come to share a bucket stay apart until they are sorted. */
static void widen(struct timeline *timeline)
{
    timeline->doublings++;
    timeline->first = divide_down(timeline->first, 2);
    timeline->last = divide_down(timeline->last, 2);
    for (size_t i = 0; i < timeline->count; i++)
        timeline->cells[i].bucket = (s32)divide_down(timeline->cells[i].bucket, 2);
}

/* Leaves room for one weight in every bucket. */
static void make_room(struct timeline *timeline)
{
    if (timeline->count + TIMELINE_BUCKETS_MAX <= timeline->capacity)
        return;
    timeline_sort(timeline);
    while (timeline->cells_max && timeline->count > timeline->cells_max &&
           timeline->last - timeline->first >= BUCKETS_MIN) {
        widen(timeline);
        timeline_sort(timeline);
    }
    GROW(timeline->cells, timeline->capacity, timeline->count * 3 / 2 + TIMELINE_BUCKETS_MAX);
}

static void add_to_cell(struct timeline *timeline, u32 row, s64 bucket, u64 weight)
{
    struct timeline_cell cell = {row, (s32)bucket, weight};
    u32 *latest = &timeline->latest[row];
    if (*latest < timeline->count && by_row_and_bucket(&timeline->cells[*latest], &cell) == 0)
        timeline->cells[*latest].weight += weight;
    else if (weight)
        timeline->cells[ *latest = (u32)timeline->count++] = cell;
}

/* Widens the buckets until both times fit, with time 0 always in range. */
static void cover(struct timeline *timeline, s64 from, s64 to)
{
    for (;; widen(timeline)) {
        s64 first = MIN(timeline->first, divide_down(from, timeline_width(timeline)));
        s64 last = MAX(timeline->last, divide_down(to, timeline_width(timeline)));
        if (last - first < TIMELINE_BUCKETS_MAX) {
            timeline->first = first;
            timeline->last = last;
            return;
        }
    }
}

void timeline_add(struct timeline *timeline, u32 row, s64 start, u64 length, u64 weight)
{
    start = MAX(-TIME_LIMIT, MIN(start, TIME_LIMIT));
    s64 end = start + (s64)MAX(1, MIN(length, (u64)TIME_LIMIT));
    make_room(timeline);
    GROW(timeline->latest, timeline->latest_capacity, (size_t)row + 1);
    cover(timeline, start, end - 1);

    s64 width = timeline_width(timeline);
    s64 bucket = divide_down(start, width);
    u64 given = 0;
    for (; (bucket + 1) * width < end; bucket++) {
        double part = (double)((bucket + 1) * width - start) / (double)(end - start);
        u64 due = MIN(weight, (u64)(part * (double)weight));
        add_to_cell(timeline, row, bucket, due - given);
        given = due;
    }
    add_to_cell(timeline, row, bucket, weight - given);
}

void timeline_free(struct timeline *timeline)
{
    free(timeline->cells);
    free(timeline->latest);
    *timeline = (struct timeline){0};
}
