/* A process's memory and mappings. Nothing tells a tracer of a new mapping, so this polls, as often
 * as a small share of our time allows and whenever a sample shows the list to be stale. */
#pragma once

#include "base/map.h"
#include "record/ptrace/output.h"

enum {
    SPACE_SNAPSHOT_MAX = 56 << 10,
    SPACE_CHAIN_MAX = 512,
};

/* It owns everything here. */
struct space {
    pid_t pid;
    int memory; /* /proc/PID/mem, which works where process_vm_readv is denied; negative if shut */
    struct proc_maps maps;
    struct gate *gate;
    struct map stamps; /* of the files behind executable mappings, by their start */
    size_t turn;       /* the mapping whose file was checked last */
    u64 changed_at;    /* no sample may be dated before the mappings that it needs */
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
/* Writes mappings again if their files were rewritten: a library that is loaded anew can have the
 * path, the inode and the address of the old one. The thread need not be stopped. */
void space_check_files(struct space *space, struct output *output, pid_t tid, u64 pc);
/* Follows the frame pointers from there. */
void space_list_chain(const struct space *space, struct shot *shot);
