/* A process that may run JIT code: where its logs are, and following them. */
#pragma once

#include "base/ivmap.h"
#include "runtime/merge/follow.h"
#include "runtime/process/inspect.h"

enum {
    SOURCE_LOGS_MAX = 8
};

/* It owns its descriptors, strings and followers. */
struct log_source {
    struct journal_record entry; /* as it goes into the journal */
    bool entry_changed;
    u64 began;       /* its fork or exec, on the stream's clock; 0 if before the recording */
    u64 last_mapped; /* the latest of its mappings so far */
    u64 stale_until; /* wall clock: a log that is older belongs to another program */
    bool sampled;
    bool exited;
    bool stubs_listed;
    struct log_source
        *next_in_line; /* the process that it was forked from, while that is followed */

    bool located;
    bool live; /* /proc showed it */
    struct jit_process process;
    int folder; /* of its perf map, or -1 */
    char *dump_path;
    u64 looked_at;
    struct follower *logs[SOURCE_LOGS_MAX];
    size_t log_count;
    struct ivmap code_space; /* for a flight recorder: all that has been seen executable */
};

/* What is known of the recording. */
struct source_context {
    struct journal *journal;
    const char *root;     /* --root: where the files of processes that /proc lacks are; or NULL */
    const char *launched; /* the runtimes whose logs perflaunch asked for; or NULL */
    bool monotonic;       /* the stream's clock is CLOCK_MONOTONIC */
    u64 written_at;       /* wall clock: the recording was complete by then; 0 for a live one */
    u64 last_sample;
};

NEVER_NULL struct log_source *source_new(struct journal *journal, s32 pid, u64 time);
/* Finds the process and its folder, and opens the logs that it has. May be repeated. */
void source_locate(struct log_source *source, const struct source_context *context);
/* The process has mapped this jitdump. */
void source_add_dump(struct log_source *source, const struct source_context *context,
                     const char *path);
bool source_is_alive(const struct log_source *source);
/* Reads what its logs have gained. Returns whether they deserve another turn soon. */
bool source_poll(struct log_source *source, const struct source_context *context, u64 deadline);
/* Reads its logs to their ends. */
void source_finish(struct log_source *source, const struct source_context *context);
/* Frees the room of what has been read, in logs that we launched it with and cannot begin anew. */
void source_free_read_logs(const struct log_source *source);
void source_free(struct log_source *source);
