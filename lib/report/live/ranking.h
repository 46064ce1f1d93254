/* Ranks the containers, processes and functions of each stretch of a live recording. */
#pragma once

#include "report/live/window.h"
#include "report/verdict/verdict.h"

enum ranked {
    RANKED_CONTAINERS,
    RANKED_PROCESSES,
    RANKED_FUNCTIONS,
    RANKED_KINDS
};

/* Its strings are clean. */
struct rank_line {
    char *key; /* a container's id, a pid, or a function's label */
    char *label;
    char *detail;    /* a process's container, or a function's module */
    double ns;       /* in this stretch; for a function, as the leaf */
    double total_ns; /* since the start; for a function, in this stretch with its callees */
};

struct rank_lines {
    struct rank_line *items; /* most first */
    size_t count;
    size_t capacity;
};

/* Zero is empty. It owns everything in it. */
struct ranking {
    /* The caller's choice: only what has these keys, and whose labels hold the text. Or NULL. */
    char *only[RANKED_KINDS];
    char *text;

    struct rank_lines lines[RANKED_KINDS];
    double ns, shown_ns;

    struct verdict noted; /* the problems and containers in the recording's notes */
    u64 notes_read;
    struct map ended; /* of the pids there, at the last sweep */
    u64 next_sweep;
    struct map processes;  /* by pid */
    struct map containers; /* nanoseconds, by the address of the id in `noted` */
};

/* Reads what has been added to the notes. */
void ranking_follow_notes(struct ranking *ranking, const char *path);
/* Adds a new stretch to the totals. */
void ranking_add(struct ranking *ranking, const struct profile *profile);
/* Fills `lines` from the stretch that was last added. */
void ranking_rank(struct ranking *ranking, const struct profile *profile);
void ranking_free(struct ranking *ranking);
