/* A process that may run JIT code: where its logs are, and following them. */
#pragma once

#include "follow.h"
#include "jitproc/inspect.h"

enum {
    SUBJECT_LOGS_MAX = 8
};

/* It owns its descriptors, strings and followers. */
struct subject {
    struct journal_record entry; /* as it goes into the journal */
    bool entry_changed;
    u64 began;       /* its fork or exec, on the stream's clock; 0 if before the recording */
    u64 last_mapped; /* the latest of its mappings so far */
    u64 stale_until; /* wall clock: a log that is older belongs to another program */
    bool sampled;
    bool exited;
    bool stubs_listed;
    struct subject *next_in_line; /* the process that it was forked from, while that is followed */

    bool located;
    bool live; /* /proc showed it */
    struct jit_process process;
    int folder; /* of its perf map, or -1 */
    char *dump_path;
    u64 looked_at;
    struct follower *logs[SUBJECT_LOGS_MAX];
    size_t log_count;
};

/* What is known of the recording. */
struct subject_context {
    struct journal *journal;
    const char *root;     /* --root: where the files of processes that /proc lacks are; or NULL */
    const char *launched; /* the runtimes whose logs perflaunch asked for; or NULL */
    bool monotonic;       /* the stream's clock is CLOCK_MONOTONIC */
    u64 written_at;       /* wall clock: the recording was complete by then; 0 for a live one */
    u64 last_sample;
};

NEVER_NULL struct subject *subject_new(struct journal *journal, s32 pid, u64 time);
/* Finds the process and its folder, and opens the logs that it has. May be repeated. */
void subject_locate(struct subject *subject, const struct subject_context *context);
/* The process has mapped this jitdump. */
void subject_add_dump(struct subject *subject, const struct subject_context *context,
                      const char *path);
bool subject_is_alive(const struct subject *subject);
/* Reads what its logs have gained. Returns whether they deserve another turn soon. */
bool subject_poll(struct subject *subject, const struct subject_context *context, u64 deadline);
/* Reads its logs to their ends. */
void subject_finish(struct subject *subject, const struct subject_context *context);
void subject_free(struct subject *subject);
