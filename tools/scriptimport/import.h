/* Turns `perf script` text into a stream. Symbols must be in the store before a reader meets their
 * mapping, so samples wait in a temporary file until the text has ended.
 * Functions that return int give a negative errno on failure. */
#pragma once

#include <stdio.h>

#include "modules.h"

enum {
    SCRIPT_LINE_MAX = 1 << 20,
    SCRIPT_DEPTH_MAX = 4000, /* with a marker for each, a chain still fits a record */
    SCRIPT_EVENTS_MAX = 1024,
};

/* How a sample waits: this, and then its chain. */
struct script_sample {
    u64 time;
    u64 period;
    s32 pid;
    s32 tid;
    s32 cpu;
    u32 comm;  /* an id in `comms` */
    u32 event; /* an id in `events` */
    u32 chain_length;
};

enum script_fact {
    SCRIPT_HOST,
    SCRIPT_KERNEL,
    SCRIPT_ARCH,
    SCRIPT_FACTS
};

/* What the text held. Start with only `waiting` set, which it then owns like the rest. */
struct script {
    FILE *waiting;
    u64 samples;
    u64 lost;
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
int script_write(struct script *script, const char *store, struct writer *writer,
                 struct error *err);
void script_free(struct script *script);
