/* What perfpick's files share. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/* The numbers that a kernel's release or perf's version begins with. Zero is unknown. */
struct perfpick_version {
    unsigned major, minor, patch;
};

/* A program run under a time limit. It owns `output` and `complaint`. */
struct perfpick_run {
    pid_t pid;
    int fds[2];
    struct buf output, complaint; /* the start of its stdout and stderr */
    int status;                   /* as from waitpid */
    int error;                    /* an errno if it did not start, or ETIMEDOUT */
};

struct perfpick_candidate {
    char *path;
    dev_t device;
    ino_t inode;
    bool script;
    struct perfpick_run run;
    char version_text[64];
    struct perfpick_version version;
    u64 rank;      /* lower is better */
    char *problem; /* why it cannot be used, or NULL */
};

/* It owns everything in it. */
struct perfpick_candidates {
    struct perfpick_candidate *list;
    size_t count, capacity;
};

/* `root` is "" for this machine. */
void perfpick_search(const char *root, struct perfpick_candidates *candidates);
/* Adds $PERF: a path, or a name to look for in PATH. */
void perfpick_add_named(const char *name, struct perfpick_candidates *candidates);
/* The command that installs perf on the distribution in `root`. The caller frees it. */
char *perfpick_install_command(const char *root, const char *release);

/* Several can be started before the first is finished. Finishing kills all that it started. */
void perfpick_start(struct perfpick_run *run, const char *const *argv);
void perfpick_finish(struct perfpick_run *run, u64 deadline_ns);
/* Why the run failed, or NULL. The caller frees it. */
char *perfpick_failure(struct perfpick_run *run);
void perfpick_run_free(struct perfpick_run *run);

bool perfpick_parse_version(const char *text, struct perfpick_version *version);
/* Reads the version from a finished `perf --version`, and sets the rank or the problem. */
void perfpick_rank(struct perfpick_candidate *candidate, const char *release);
const char *perfpick_rank_name(u64 rank);

/* The first of the comma-separated features that is unknown, or NULL. The caller frees it. */
char *perfpick_unknown_feature(const char *features);
/* Tries each, and sets the candidate's problem if one is missing. */
void perfpick_try_features(struct perfpick_candidate *candidate, const char *features,
                           u64 limit_ns);
