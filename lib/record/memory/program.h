/* Loads the BPF program that watches allocators, and reads what it sends. */
#pragma once

#include "base/map.h"
#include "base/msg.h"
#include "record/bpf/heap_protocol.h"
#include "record/bpf/scripts.h"

/* Zero but for the first three fields. It owns the rest. */
struct heap_program {
    u32 blocks_most;
    int (*take)(void *context, void *message, size_t size);
    void *context;

    struct bpf_object *object;
    struct ring_buffer *ring;
    struct heap_controls *controls;
    struct script_tables *scripts; /* or NULL */
    int fd;
    int ring_fd;
    bool as_sets;
    u64 hit_ns; /* what one probe costs the target */
};

/* NULL, or a word for why it cannot run here. */
const char *heap_program_load(struct heap_program *program, const cpu_set_t *cpus,
                              struct error *why);
void heap_program_read(struct heap_program *program);
u64 heap_program_hits(const struct heap_program *program);
/* Forgets the blocks of every pid that is not a key of `kept`. Returns how many are left. */
u64 heap_program_sweep(struct heap_program *program, const struct map *kept);
/* Forgets the calls that were open when the probes were removed. */
void heap_program_forget_calls(struct heap_program *program);
void heap_program_free(struct heap_program *program);
