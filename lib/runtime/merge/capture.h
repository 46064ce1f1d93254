/* The live half: watches the stream for processes that run JIT code, and keeps their logs. */
#pragma once

#include "runtime/merge/lineage.h"
#include "runtime/merge/source.h"
#include "stream/header.h"

/* A log that --jit or --list names. */
struct given_log {
    s32 pid;
    const char *path;
    int fd;
};

/* The caller sets the first group, and zeroes the rest. */
struct jit_capture {
    struct source_context context;
    const char *store; /* for the journal; NULL if that has a file already */
    bool search;       /* look for logs, beyond the given ones */
    const struct stream_header *header;
    struct given_log *given;
    size_t given_count;

    bool saw_jit; /* the stream has shown a process that may run JIT code */
    bool busy;    /* the next turn is due soon */
    bool keyed;
    u64 key;
    u64 turn_at;
    bool failure_noted;
    struct map sources; /* by pid */
    struct map began;   /* by pid: the time of its latest fork or exec */
    /* For a flight recorder: */
    struct lineage lineage;
    u64 prune_due;
};

enum {
    CAPTURE_TURN_MS = 100,
    CAPTURE_BUSY_TURN_MS = 10,
};

void jit_capture_record(struct jit_capture *capture, const struct record *record);
/* Reads the logs for a moment, if that is due. */
void jit_capture_turn(struct jit_capture *capture);
/* Reads all that is left, and frees what the capture holds. Fails for a given log that is corrupt
 * from its start. */
int jit_capture_finish(struct jit_capture *capture, struct error *err);
