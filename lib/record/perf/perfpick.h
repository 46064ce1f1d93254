/* Finds the working perf that best fits a kernel. */
#pragma once

#include <sys/types.h>

#include "base/msg.h"
#include "os/child.h"

/* The numbers that a kernel's release or perf's version begins with. Zero is unknown. */
struct perfpick_version {
    unsigned major, minor, patch;
};

struct perfpick_candidate {
    char *path;
    dev_t device;
    ino_t inode;
    bool script;
    struct child run;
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

#define PERFPICK_LIMIT_NS (3 * NS_PER_SECOND)

struct perfpick_request {
    const char *root;     /* "" for this machine */
    const char *release;  /* the kernel's */
    const char *features; /* between commas; may be empty */
    bool try_all;         /* not only until one will do */
    u64 limit_ns;         /* for each answer */
};

/* Fills `all`, with the best first. Returns 0 if that one will do; else -ETIMEDOUT if it was only
 * slow, or -ENOENT. */
int perfpick(const struct perfpick_request *request, struct perfpick_candidates *all,
             struct error *err);
void perfpick_free(struct perfpick_candidates *all);

/* `root` is "" for this machine. */
void perfpick_search(const char *root, struct perfpick_candidates *candidates);
/* Adds $PERF: a path, or a name to look for in PATH. */
void perfpick_add_named(const char *name, struct perfpick_candidates *candidates);
/* The command that installs perf on the distribution in `root`. The caller frees it. */
char *perfpick_install_command(const char *root, const char *release);

bool perfpick_parse_version(const char *text, struct perfpick_version *version);
/* Reads the version from a finished `perf --version`, and sets the rank or the problem. */
void perfpick_rank(struct perfpick_candidate *candidate, const char *release);
const char *perfpick_rank_name(u64 rank);

/* The first of the comma-separated features that is unknown, or NULL. The caller frees it. */
char *perfpick_unknown_feature(const char *features);
/* Tries each, and sets the candidate's problem if one is missing. */
void perfpick_try_features(struct perfpick_candidate *candidate, const char *features,
                           u64 limit_ns);
