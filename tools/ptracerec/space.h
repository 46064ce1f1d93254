/* A process's memory and mappings. Nothing tells a tracer of a new mapping, so this polls, as often
 * as a small share of our time allows and whenever a sample shows the list to be stale. */
#pragma once

#include "output.h"

enum {
    SPACE_SNAPSHOT_MAX = 56 << 10,
    SPACE_CHAIN_MAX = 512,
};

/* It owns everything here. */
struct space {
    pid_t pid;
    int memory; /* /proc/PID/mem, which works where process_vm_readv is denied; negative if shut */
    struct proc_maps maps;
    u64 changed_at; /* no sample may be dated before the mappings that it needs */
    u64 read_at;
    u64 read_cost;
    u64 size; /* of the address space when the mappings were read */
};

/* Opens the memory through a live thread, and writes every executable mapping with `time`.
 * Returns 0 or a negative errno. */
int space_open(struct space *space, struct output *output, pid_t tid, u64 time);
void space_close(struct space *space);

/* False once the process has run another program. */
bool space_is_current(const struct space *space);
/* Writes what has changed, if a look is due. `size` is the address space's present size. */
void space_poll(struct space *space, struct output *output, pid_t tid, u64 size);

/* Copies the stack that the shot's registers point to, after making sure of its mappings. */
void space_copy_stack(struct space *space, struct output *output, pid_t tid, struct shot *shot);
/* Follows the frame pointers from there. */
void space_list_chain(const struct space *space, struct shot *shot);
