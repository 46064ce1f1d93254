/* Turns `perf script` text, or folded stacks, into a stream. Symbols must be in the store before a
 * reader meets their mapping, so samples wait in a temporary file until the text has ended.
 * Functions that return int give a negative errno on failure. */
#pragma once

#include <stdio.h>

#include "report/import/modules.h"

enum {
    SCRIPT_LINE_MAX = 1 << 20,
    SCRIPT_DEPTH_MAX = 4000, /* with a marker for each, a chain still fits a record */
    SCRIPT_EVENTS_MAX = 1024,
    SCRIPT_NAME_MAX = 255, /* of a thread or an event */
};

/* How a sample waits: this, and then its chain. */
struct script_sample {
    u64 time;
    u64 period;
    double weight; /* of a folded stack, in place of a period */
    s32 pid;
    s32 tid;
    s32 cpu;
    u32 comm;  /* an id in `comms` */
    u32 event; /* an id in `events` */
    u32 chain_length;
};

/* A call chain in the making. Zero is empty. */
struct script_chain {
    struct buf addresses;
    size_t depth;
    u64 context;
};

struct folded_totals {
    u64 lines;
    u64 lines_of_two; /* that end in two numbers, as a comparison's do */
    double weight;
    unsigned decimals; /* the most that a weight has */
};

enum script_fact {
    SCRIPT_HOST,
    SCRIPT_KERNEL,
    SCRIPT_ARCH,
    SCRIPT_FACTS
};

/* What the text held. Start with only `waiting` and `modules.side_folder` set; the first it then
 * owns like the rest. */
struct script {
    FILE *waiting;
    u64 samples;
    u64 lost;
    bool is_folded;
    struct folded_totals folded;
    bool has_chains;
    bool has_cpus;
    char *facts[SCRIPT_FACTS]; /* from the comments of `perf script --header`, or NULL */
    struct intern comms;
    struct intern events;
    struct script_modules modules;

    u64 skipped_lines;
    u64 first_skipped; /* a line number */
    bool cut_short;
};

/* Reads `fd` to its end. */
int script_read(struct script *script, int fd, struct error *err);
/* For the readers of lines. Frames come leaf first. */
void script_push_frame(struct script *script, struct script_chain *chain, s32 pid,
                       const struct frame_line *frame);
void script_add_sample(struct script *script, struct script_sample sample,
                       struct script_chain *chain);
int script_write(struct script *script, const char *store, struct writer *writer,
                 struct error *err);
void script_free(struct script *script);
