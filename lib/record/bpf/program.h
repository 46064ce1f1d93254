/* Loads the BPF program, and reads what it gathers. */
#pragma once

#include "os/target.h"
#include "record/bpf/protocol.h"

struct program;

struct program_reader {
    void (*shot)(void *context, const struct wait_shot *shot); /* any kind but WAIT_OPEN */
    void (*open)(void *context, const struct wait_head *head);
    void (*site)(void *context, u64 key, const struct wait_site *site);
    void *context;
};

/* Loads and attaches it. It watches nobody until the first program_list_open. NULL on failure, with
 * `code` set to a word for the cause. The target and the reader are borrowed. */
struct program *program_load(const struct target *target, bool snapshots, bool locks,
                             const struct program_reader *reader, const char **code,
                             struct error *err);
void program_free(struct program *program);

/* Readable when the ring is filling. */
int program_fd(const struct program *program);
struct wait_controls *program_controls(struct program *program);
/* NULL if it copies no script frames. */
struct script_tables *program_scripts(struct program *program);

/* Each calls the reader: for what is in the ring, for each wait that is going on, and for each sum
 * so far, which then begins anew. */
void program_read_ring(struct program *program);
int program_list_open(struct program *program, struct error *err);
void program_read_sites(struct program *program);

/* The thread of an open wait, valid until the next call; NULL if that wait has ended. */
const struct wait_thread *program_thread(struct program *program, const struct wait_head *head);
