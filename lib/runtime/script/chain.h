/* The walker that follows a table. The same text is compiled for BPF and for us, so it goes in
 * steps of bounded length, and masks its indices for the verifier. Whoever includes it defines
 *     static bool script_read(struct script_walk *walk, __u64 address, __u64 *word);
 * which gives 0 with false. */
#pragma once

#include <stdbool.h>

#include "runtime/script/table.h"

#define SCRIPT_INLINE static inline __attribute__((always_inline))

enum {
    SCRIPT_STEPS_MAX = 3072,
    SCRIPT_PTHREAD_SIZE = 4096, /* a pthread_t is the thread pointer, or up to this far below */
    SCRIPT_INDEX_MASK = 15,
};

enum script_phase {
    SCRIPT_AT_HINT,
    SCRIPT_AT_GROUP,
    SCRIPT_AT_STATE,
    SCRIPT_AT_THREAD,
    SCRIPT_AT_FRAME,
    SCRIPT_AT_ITEM,
    SCRIPT_DONE,
};

struct script_walk {
    struct script_table table;
    void *source; /* for script_read */
    __u64 thread_pointer;
    __u64 state; /* before: where a list had it the last time, or 0. After: where it is, or 0 */
    __u64 group;
    __u64 frame;
    __u64 end;
    __u64 item;   /* of a detour: the next one */
    __u64 resume; /* the frame after the detour, or 0 outside one */
    __u32 phase;
    __u32 room; /* in `copy.words` */
    __u64 words[SCRIPT_INDEX_MASK + 1];
    struct script_copy copy;
};

static bool script_read(struct script_walk *walk, __u64 address, __u64 *word);

SCRIPT_INLINE __u64 script_peek(struct script_walk *walk, __u64 address)
{
    __u64 word;
    script_read(walk, address, &word);
    return word;
}

SCRIPT_INLINE bool script_passes_test(struct script_walk *walk, const struct script_table *table)
{
    return table->runtime && script_peek(walk, table->test_at[0]) == table->test_value[0] &&
           script_peek(walk, table->test_at[1]) == table->test_value[1];
}

/* Set `table`, `source`, `thread_pointer`, `state` and `room` first. */
SCRIPT_INLINE void script_begin(struct script_walk *walk)
{
    const struct script_table *table = &walk->table;
    walk->copy.runtime = (__u16)table->runtime;
    for (__u32 i = 0; i < SCRIPT_WORDS; i++)
        walk->copy.thread[i] = 0;
    walk->copy.used = 0;
    walk->copy.cut = true;
    walk->group = 0;
    walk->resume = 0;
    walk->phase = table->search == SCRIPT_LISTS ? SCRIPT_AT_HINT : SCRIPT_AT_THREAD;
    if (table->search != SCRIPT_LISTS)
        walk->state = table->root + (table->search == SCRIPT_TLS ? walk->thread_pointer : 0);
}

/* False if the word could not be read. */
SCRIPT_INLINE bool script_read_word(struct script_walk *walk, const struct script_word *word,
                                    __u64 *value)
{
    __u64 from = walk->words[word->from & SCRIPT_INDEX_MASK];
    *value = 0;
    bool read = !from || script_read(walk, from + word->offset, value);
    *value &= ~((__u64)(word->flags >> 1 & 1) * 7);
    return read;
}

SCRIPT_INLINE void script_take_thread(struct script_walk *walk)
{
    const struct script_table *table = &walk->table;
    walk->words[0] = walk->copy.thread[0] = walk->state;
    for (__u32 i = 1; i < SCRIPT_WORDS && i < table->thread_word_count; i++) {
        script_read_word(walk, &table->thread_words[i], &walk->words[i]);
        walk->copy.thread[i] = walk->words[i];
    }
    walk->frame = table->first_frame ? walk->words[table->first_frame & SCRIPT_INDEX_MASK] : 0;
    walk->end = walk->words[table->end_base & SCRIPT_INDEX_MASK] +
                8 * walk->words[table->end_words & SCRIPT_INDEX_MASK];
    /* A thread may have an idle state in one group and a busy one in the next. */
    if (walk->frame || table->search != SCRIPT_LISTS) {
        walk->phase = SCRIPT_AT_FRAME;
    } else if (walk->group) {
        walk->state = script_peek(walk, walk->state + table->state_next);
        walk->phase = SCRIPT_AT_STATE;
    } else {
        walk->phase = SCRIPT_AT_GROUP;
    }
}

SCRIPT_INLINE void script_take_frame(struct script_walk *walk)
{
    const struct script_table *table = &walk->table;
    if (!walk->frame || (table->stride && walk->frame >= walk->end)) {
        walk->copy.cut = false;
        walk->phase = SCRIPT_DONE;
        return;
    }
    __u64 used = walk->copy.used;
    walk->phase = SCRIPT_DONE;
    /* Linux 6.12's verifier forgets the bounds of `used` if a sum with it is compared. */
    if (used > SCRIPT_COPY_WORDS - SCRIPT_WORDS || walk->room < SCRIPT_WORDS ||
        used > walk->room - SCRIPT_WORDS)
        return;
    __u64 *out = &walk->copy.words[used];
    *out++ = walk->frame;
    walk->words[0] = walk->frame & ~(__u64)SCRIPT_DETOURED;
    for (__u32 i = 1; i < SCRIPT_WORDS && i < table->frame_word_count; i++) {
        const struct script_word *word = &table->frame_words[i];
        if (!script_read_word(walk, word, &walk->words[i]) && !word->from)
            return;
        out[-1] ^= walk->words[i] & -(__u64)(word->flags >> 2 & 1);
        *out = walk->words[i];
        out += ~word->flags & SCRIPT_PASSING;
    }
    walk->copy.used = (__u32)(out - walk->copy.words);
    walk->frame = table->stride ? walk->frame + table->stride
                                : walk->words[table->next_frame & SCRIPT_INDEX_MASK];
    if (!walk->resume && !walk->words[table->detour_unless & SCRIPT_INDEX_MASK]) {
        walk->item = walk->words[0] + table->detour_first;
        walk->resume = walk->frame;
    }
    walk->phase = walk->resume ? SCRIPT_AT_ITEM : SCRIPT_AT_FRAME;
}

SCRIPT_INLINE void script_take_item(struct script_walk *walk)
{
    __u64 frame = walk->item ? script_peek(walk, walk->item + walk->table.detour_frame) : 0;
    if (frame) {
        walk->frame = frame | SCRIPT_DETOURED;
        walk->item = script_peek(walk, walk->item + walk->table.detour_next);
    } else {
        walk->frame = walk->resume;
        walk->resume = 0;
    }
    walk->phase = SCRIPT_AT_FRAME;
}

SCRIPT_INLINE bool script_is_own_state(struct script_walk *walk)
{
    return walk->state &&
           walk->thread_pointer - script_peek(walk, walk->state + walk->table.state_key) <
               SCRIPT_PTHREAD_SIZE;
}

/* False once the walk is over. Call it at most SCRIPT_STEPS_MAX times. */
SCRIPT_INLINE bool script_step(struct script_walk *walk)
{
    const struct script_table *table = &walk->table;
    switch (walk->phase) {
    case SCRIPT_AT_HINT:
        walk->phase = script_is_own_state(walk) ? SCRIPT_AT_THREAD : SCRIPT_AT_GROUP;
        return true;
    case SCRIPT_AT_GROUP:
        walk->group =
            script_peek(walk, walk->group ? walk->group + table->group_next : table->root);
        walk->state = walk->group ? script_peek(walk, walk->group + table->group_first) : 0;
        walk->phase = walk->group ? SCRIPT_AT_STATE : SCRIPT_DONE;
        walk->copy.cut = walk->group != 0;
        return true;
    case SCRIPT_AT_STATE:
        if (!walk->state)
            walk->phase = SCRIPT_AT_GROUP;
        else if (script_is_own_state(walk))
            walk->phase = SCRIPT_AT_THREAD;
        else
            walk->state = script_peek(walk, walk->state + table->state_next);
        return true;
    case SCRIPT_AT_THREAD:
        script_take_thread(walk);
        return true;
    case SCRIPT_AT_FRAME:
        script_take_frame(walk);
        return true;
    case SCRIPT_AT_ITEM:
        script_take_item(walk);
        return true;
    default:
        return false;
    }
}

/* How many bytes of `copy` count. */
SCRIPT_INLINE __u64 script_copy_size(const struct script_copy *copy)
{
    __u64 used = copy->used;
    return __builtin_offsetof(struct script_copy, words) +
           8 * (used < SCRIPT_COPY_WORDS ? used : SCRIPT_COPY_WORDS);
}
