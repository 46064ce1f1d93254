/* Copies the current thread's script frames, for any BPF program that includes this.
 *
 * It knows no pids and none of the kernel's types. A process has the table whose test it passes, so
 * a forked worker is read from its first sample on, in any pid namespace. Functions that are not
 * static are verified only once, which keeps the loops cheap to load. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "record/bpf/scripts_protocol.h"
#include "runtime/script/chain.h"

enum {
    SCRIPT_THREADS = 2048,
    SCRIPT_STRETCH = 48,        /* steps */
    SCRIPT_RETRY_NS = 20000000, /* a thread with no table may have run another program since */
};

/* What held for a thread at its last sample. Nothing in it is believed unchecked. */
struct script_hint {
    __u32 tid;
    __u32 generation;
    __u32 table; /* plus one; or 0 */
    __u64 tried_at;
    __u64 state;
};

struct script_scratch {
    __u64 hash; /* of the frames' words, without their addresses */
    struct script_walk walk;
};

#define SCRIPT_ARRAY(name, value_type, entries) \
    struct {                                    \
        __uint(type, BPF_MAP_TYPE_ARRAY);       \
        __uint(max_entries, entries);           \
        __type(key, __u32);                     \
        __type(value, value_type);              \
    } name SEC(".maps")

SCRIPT_ARRAY(script_controls, struct script_controls, 1);
SCRIPT_ARRAY(script_tables, struct script_table, SCRIPT_TABLES_MAX);
SCRIPT_ARRAY(script_hints, struct script_hint, SCRIPT_THREADS);
/* These two are sized when they are loaded: only the CPUs that are recorded have a place. */
SCRIPT_ARRAY(script_places, __u32, 1); /* by CPU: its place plus one */
SCRIPT_ARRAY(script_scratch, struct script_scratch, 1);

static __always_inline bool script_read(struct script_walk *walk, __u64 address, __u64 *word)
{
    return bpf_probe_read_user(word, sizeof *word, (void *)address) == 0;
}

static __always_inline void *script_entry(void *map, __u32 index)
{
    return bpf_map_lookup_elem(map, &index);
}

__noinline int script_test(__u32 index)
{
    const struct script_table *table = script_entry(&script_tables, index);
    return table && script_passes_test(NULL, table);
}

__noinline int script_one_step(__u32 place)
{
    struct script_scratch *scratch = script_entry(&script_scratch, place);
    return scratch && script_step(&scratch->walk);
}

#ifdef SCRIPT_HASHES
__noinline int script_hash_frame(__u32 place, __u64 from)
{
    struct script_scratch *scratch = script_entry(&script_scratch, place);
    if (!scratch || from > SCRIPT_COPY_WORDS - SCRIPT_WORDS)
        return 0;
    const __u64 *words = &scratch->walk.copy.words[from];
    /* No sum with `from` is compared, or Linux 6.12's verifier would forget its bounds. */
    __u64 count = scratch->walk.copy.used - from;
    for (__u64 i = 1; i < SCRIPT_WORDS && i < count; i++)
        scratch->hash = (scratch->hash ^ scratch->hash >> 29 ^ words[i]) * 0x9e3779b97f4a7c15ULL;
    return 0;
}
#endif

__noinline int script_stretch(__u32 place)
{
    struct script_scratch *scratch = script_entry(&script_scratch, place);
    for (int i = 0; scratch && i < SCRIPT_STRETCH; i++) {
        __u64 from __attribute__((unused)) = scratch->walk.copy.used;
        if (!script_one_step(place))
            return 0;
#ifdef SCRIPT_HASHES
        script_hash_frame(place, from);
#endif
    }
    return 1;
}

/* The current process's table plus one, or 0. */
__noinline int script_search(__u32 count)
{
    for (__u32 i = 0; i < SCRIPT_TABLES_MAX && i < count; i++)
        if (script_test(i))
            return (int)i + 1;
    return 0;
}

/* Fills the scratch at `place`. False if the process has no table. */
__noinline int script_copy_frames(__u32 place, __u32 room)
{
    const struct script_controls *controls = script_entry(&script_controls, 0);
    __u32 tid = (__u32)bpf_get_current_pid_tgid();
    struct script_hint *hint = script_entry(&script_hints, tid % SCRIPT_THREADS);
    struct script_scratch *scratch = script_entry(&script_scratch, place);
    if (!controls || !controls->table_count || !tid || !hint || !scratch)
        return 0;
    __u32 index = hint->tid == tid ? hint->table : 0;
    if (!index || !script_test(index - 1)) {
        __u64 now = bpf_ktime_get_ns();
        if (!index && hint->tid == tid && hint->generation == controls->generation &&
            now - hint->tried_at < SCRIPT_RETRY_NS)
            return 0;
        *hint = (struct script_hint){tid, controls->generation, 0, now, 0};
        hint->table = index = (__u32)script_search(controls->table_count);
    }
    const struct script_table *table = script_entry(&script_tables, index - 1);
    struct script_walk *walk = &scratch->walk;
    if (!table || bpf_probe_read_kernel(&walk->table, sizeof walk->table, table) ||
        bpf_probe_read_kernel(&walk->thread_pointer, sizeof walk->thread_pointer,
                              (char *)bpf_get_current_task() + controls->pointer_offset))
        return 0;
    scratch->hash = 0;
    walk->state = hint->state;
    walk->room = room;
    script_begin(walk);
    for (int i = 0; i < SCRIPT_STEPS_MAX / SCRIPT_STRETCH && script_stretch(place); i++)
        continue;
    hint->state = walk->state;
    return 1;
}

/* Past any map's end for a CPU that has none. */
static __always_inline __u32 script_place(void)
{
    const __u32 *place = script_entry(&script_places, bpf_get_smp_processor_id());
    return (place ? *place : 0) - 1;
}

/* Never attached, but run by the recorder: looks for its own thread pointer in its own task, from
 * an offset on. That needs no BTF, whose five megabytes would not fit the memory budget. */
SEC("raw_tp")
int script_probe(__u64 *arguments)
{
    __u64 from = arguments[0], wanted = arguments[1], task = bpf_get_current_task();
    for (__u64 i = 0; i < SCRIPT_PROBE_WORDS; i++) {
        __u64 word;
        bpf_probe_read_kernel(&word, sizeof word, (void *)(task + from + 8 * i));
        if (word == wanted)
            return (int)(from + 8 * i);
    }
    return 0;
}
