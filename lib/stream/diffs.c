/* The mirror has a lane for each few threads, in which a byte's place is its address modulo the
 * lane's size. Threads that share a lane only spoil each other's savings. */
#include "stream/diffs.h"

#include <stdlib.h>

#include "base/file.h"

enum {
    LANES_LEAST = 16,
    LANES_A_CPU = 4,
    LANE_SIZE = DIFFS_STACK_MAX,
    BLOCK = 128,
};

/* It stands in the snapshot's place, followed by the bytes of the blocks that have changed. */
struct diff {
    u16 lane;
    u16 start; /* the first byte's place in it */
    u32 size;
    u64 changed[LANE_SIZE / BLOCK / 64 + 1];
};

/* The part of a snapshot that lies in one block of the mirror. */
struct piece {
    size_t index;
    size_t offset; /* in the snapshot */
    size_t size;
    u8 *mirrored;
};

static bool next_piece(u8 *lane, const struct diff *diff, struct piece *piece)
{
    piece->index += piece->size != 0;
    piece->offset += piece->size;
    size_t place = (diff->start + piece->offset) % LANE_SIZE;
    piece->size = MIN(BLOCK - place % BLOCK, diff->size - piece->offset);
    piece->mirrored = lane + place;
    return piece->size;
}

static u8 *lane_of(struct diffs *diffs, const struct diff *diff)
{
    u8 **lane = &diffs->lanes[diff->lane];
    return *lane ? *lane : (*lane = xcalloc(1, LANE_SIZE));
}

static bool apply(struct diffs *diffs, struct cursor in, struct diff *diff)
{
    cursor_copy(&in, diff, sizeof *diff);
    if (in.bad || diff->lane >= DIFFS_LANES_MAX || diff->start >= LANE_SIZE ||
        diff->size > LANE_SIZE)
        return false;
    u8 *lane = lane_of(diffs, diff);
    for (struct piece piece = {0}; next_piece(lane, diff, &piece);)
        if (diff->changed[piece.index / 64] >> piece.index % 64 & 1)
            cursor_copy(&in, piece.mirrored, piece.size);
    return !in.bad;
}

void diffs_plan(struct diffs *diffs, size_t cpu_count)
{
    diffs->lane_count =
        backlog_is_limited() ? 0 : (u32)MIN(cpu_count * LANES_A_CPU, DIFFS_LANES_MAX);
}

bool diffs_encode(struct diffs *diffs, struct buf *out, const struct perf_event_attr *attr,
                  const struct sample *sample, u64 sp)
{
    if (!sample->stack.size || sample->stack.size > LANE_SIZE)
        return sample_encode(out, attr, sample);
    struct diff diff = {.lane = (u16)((u32)sample->who.tid % MAX(diffs->lane_count, LANES_LEAST)),
                        .start = (u16)(sp % LANE_SIZE),
                        .size = (u32)sample->stack.size};
    u8 *lane = lane_of(diffs, &diff);
    struct buf *stack = &diffs->stack;
    stack->size = 0;
    buf_extend(stack, sizeof diff);
    for (struct piece piece = {0}; next_piece(lane, &diff, &piece);) {
        if (memcmp(piece.mirrored, sample->stack.data + piece.offset, piece.size) == 0)
            continue;
        diff.changed[piece.index / 64] |= 1ULL << piece.index % 64;
        buf_add(stack, sample->stack.data + piece.offset, piece.size);
    }
    memcpy(stack->data, &diff, sizeof diff);

    struct sample brief = *sample;
    brief.misc |= MISC_STACK_DIFF;
    brief.stack = (struct bytes){stack->data, stack->size};
    return sample_encode(out, attr, &brief) &&
           apply(diffs, cursor_of(stack->data, stack->size), &diff);
}

bool diffs_restore(struct diffs *diffs, struct record *record)
{
    struct sample sample;
    struct diff diff;
    if (!sample_parse(record, &sample) ||
        !apply(diffs, cursor_of(sample.stack.data, sample.stack.size), &diff))
        return false;
    const u8 *lane = lane_of(diffs, &diff);
    size_t before_end = MIN(diff.size, (size_t)LANE_SIZE - diff.start);
    sample.stack = (struct bytes){lane + diff.start, diff.size};
    if (before_end < diff.size) {
        diffs->stack.size = 0;
        buf_add(&diffs->stack, sample.stack.data, before_end);
        buf_add(&diffs->stack, lane, diff.size - before_end);
        sample.stack.data = diffs->stack.data;
    }
    record->misc = sample.misc &= ~MISC_STACK_DIFF;
    diffs->record.size = 0;
    if (!sample_encode(&diffs->record, &record->event->attr, &sample))
        return false;
    record->data = diffs->record.data;
    record->size = diffs->record.size;
    return true;
}

void diffs_free(struct diffs *diffs)
{
    for (size_t i = 0; i < DIFFS_LANES_MAX; i++)
        free(diffs->lanes[i]);
    buf_free(&diffs->stack);
    buf_free(&diffs->record);
    *diffs = (struct diffs){0};
}
