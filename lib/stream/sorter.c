#include "stream/sorter.h"

#include <stdlib.h>

#include "base/file.h"

enum {
    CHUNK_SIZE = 256 << 10,
    /* A record has left the processor's cache by the time that its turn comes. */
    PREFETCH_AHEAD = 2,
    PREFETCH_BYTES = 384,
    CACHE_LINE = 64,
};

/* Records are copied into chunks; a chunk is reused once all of its records have left. */
struct chunk {
    struct chunk *next_free;
    struct chunk *next_made;
    size_t used;
    size_t live;
    u8 bytes[CHUNK_SIZE];
};

struct entry {
    u64 time;
    const struct stream_event *event;
    struct chunk *chunk;
    u32 offset;
    u32 size;
};

struct sorter {
    struct entry *entries;
    struct entry *spare; /* for merging */
    size_t capacity;
    size_t spare_capacity;
    size_t count;
    size_t released; /* entries before this are in their final order */
    size_t given;
    bool in_order;
    u64 latest;
    u64 round_latest;

    struct chunk *current;
    struct chunk *free_chunks;
    struct chunk *all_chunks;
    size_t chunks_in_use;
    size_t budget;
};

struct sorter *sorter_new(size_t budget)
{
    struct sorter *sorter = xcalloc(1, sizeof *sorter);
    sorter->budget = MAX(backlog_limit(budget), MIN(budget, 2 * CHUNK_SIZE));
    sorter->in_order = true;
    return sorter;
}

void sorter_free(struct sorter *sorter)
{
    if (!sorter)
        return;
    while (sorter->all_chunks) {
        struct chunk *chunk = sorter->all_chunks;
        sorter->all_chunks = chunk->next_made;
        free(chunk);
    }
    free(sorter->entries);
    free(sorter->spare);
    free(sorter);
}

static size_t run_end(const struct entry *entries, size_t at, size_t count)
{
    while (at + 1 < count && entries[at].time <= entries[at + 1].time)
        at++;
    return MIN(at + 1, count);
}

/* Merges each pair of ascending runs, and returns how many runs are left. */
static size_t merge_runs(const struct entry *from, struct entry *to, size_t count)
{
    size_t runs = 0;
    for (size_t left = 0; left < count; runs++) {
        size_t middle = run_end(from, left, count);
        size_t end = run_end(from, middle, count);
        size_t right = middle;
        while (left < middle || right < end) {
            bool take_left = right == end || (left < middle && from[left].time <= from[right].time);
            *to++ = from[take_left ? left++ : right++];
        }
        left = end;
    }
    return runs;
}

/* The input is one ascending run per CPU and round, so a natural merge sort needs few passes. */
static void sort(struct sorter *sorter)
{
    while (!sorter->in_order) {
        GROW(sorter->spare, sorter->spare_capacity, sorter->count);
        sorter->in_order = merge_runs(sorter->entries, sorter->spare, sorter->count) <= 1;
        struct entry *merged = sorter->spare;
        size_t merged_capacity = sorter->spare_capacity;
        sorter->spare = sorter->entries;
        sorter->spare_capacity = sorter->capacity;
        sorter->entries = merged;
        sorter->capacity = merged_capacity;
    }
}

static void recycle(struct sorter *sorter, struct chunk *chunk)
{
    chunk->used = 0;
    if (chunk == sorter->current)
        return;
    chunk->next_free = sorter->free_chunks;
    sorter->free_chunks = chunk;
    sorter->chunks_in_use--;
}

static struct chunk *chunk_with_room(struct sorter *sorter, size_t size)
{
    if (sorter->current && CHUNK_SIZE - sorter->current->used >= size)
        return sorter->current;
    struct chunk *chunk = sorter->free_chunks;
    if (chunk) {
        sorter->free_chunks = chunk->next_free;
    } else {
        chunk = xmalloc(sizeof *chunk);
        chunk->used = chunk->live = 0;
        chunk->next_made = sorter->all_chunks;
        sorter->all_chunks = chunk;
    }
    sorter->chunks_in_use++;
    sorter->current = chunk;
    return chunk;
}

void sorter_add(struct sorter *sorter, const struct record *record)
{
    struct chunk *chunk = chunk_with_room(sorter, record->size);
    memcpy(chunk->bytes + chunk->used, record->data, record->size);
    if (sorter->count == sorter->capacity)
        GROW(sorter->entries, sorter->capacity, sorter->count + 1);
    if (sorter->count && record->time < sorter->entries[sorter->count - 1].time)
        sorter->in_order = false;
    sorter->entries[sorter->count++] =
        (struct entry){record->time, record->event, chunk, chunk->used, record->size};
    chunk->used += record->size;
    chunk->live++;
    sorter->latest = MAX(sorter->latest, record->time);

    size_t held = (sorter->chunks_in_use - 1) * CHUNK_SIZE + chunk->used +
                  sorter->count * 2 * sizeof(struct entry);
    if (held > sorter->budget) {
        sort(sorter);
        sorter->released = (sorter->count + 1) / 2;
    }
}

void sorter_round(struct sorter *sorter)
{
    sort(sorter);
    while (sorter->released < sorter->count &&
           sorter->entries[sorter->released].time <= sorter->round_latest)
        sorter->released++;
    sorter->round_latest = sorter->latest;
}

void sorter_release_all(struct sorter *sorter)
{
    sort(sorter);
    sorter->released = sorter->count;
}

bool sorter_next(struct sorter *sorter, struct record *record)
{
    if (sorter->given == sorter->released) {
        if (sorter->given) {
            sorter->count -= sorter->given;
            memmove(sorter->entries, sorter->entries + sorter->given,
                    sorter->count * sizeof *sorter->entries);
            sorter->given = sorter->released = 0;
        }
        return false;
    }
    const struct entry *entry = &sorter->entries[sorter->given++];
    if (sorter->given + PREFETCH_AHEAD < sorter->count) {
        const struct entry *later = entry + PREFETCH_AHEAD;
        for (u32 at = 0; at < MIN(later->size, PREFETCH_BYTES); at += CACHE_LINE)
            __builtin_prefetch(later->chunk->bytes + later->offset + at);
    }
    record_frame(entry->chunk->bytes + entry->offset, entry->size, record);
    record->time = entry->time;
    record->event = entry->event;
    /* The bytes stay as they are until the next sorter_add. */
    if (!--entry->chunk->live)
        recycle(sorter, entry->chunk);
    return true;
}
