#include "runtime/script/follow.h"

#include "runtime/script/chain.h"

static struct script_walk shared;

static bool script_read(struct script_walk *walk, __u64 address, __u64 *word)
{
    return memory_copy(walk->source, address, word, sizeof *word);
}

bool script_table_holds(struct memory *memory, const struct script_table *table)
{
    shared.source = memory;
    return script_passes_test(&shared, table);
}

struct bytes script_follow(struct memory *memory, const struct script_table *table,
                           u64 thread_pointer)
{
    struct script_walk *walk = &shared;
    walk->table = *table;
    walk->source = memory;
    walk->thread_pointer = thread_pointer;
    walk->state = 0;
    walk->room = SCRIPT_COPY_WORDS;
    script_begin(walk);
    for (int steps = 0; steps < SCRIPT_STEPS_MAX && script_step(walk);)
        steps++;
    return (struct bytes){(const u8 *)&walk->copy, script_copy_size(&walk->copy)};
}

u64 script_oldest_key(struct memory *memory, const struct script_table *table)
{
    u64 last = 0, state = memory_u64(memory, memory_u64(memory, table->root) + table->group_first);
    for (int steps = 0; state && steps < SCRIPT_STEPS_MAX; steps++) {
        last = state;
        state = memory_u64(memory, state + table->state_next);
    }
    return last ? memory_u64(memory, last + table->state_key) : 0;
}
