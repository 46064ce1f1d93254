/* The table of recorders. A recorder is a file that defines a `struct recorder`, and a line in
 * recorders.c. */
#pragma once

#include "base/fields.h"
#include "record/options.h"

struct plan;

/* How well a recorder suits what was asked, before it has been tried. */
enum fit {
    FIT_NONE,
    FIT_LAST_RESORT, /* its profile is worse, so the verdict says why it was needed */
    FIT_FALLBACK,
    FIT_GOOD,
    FIT_BEST,
};

/* "cannot WHAT: CODE: why". The code is a problem's. */
struct refusal {
    char what[256];
    char code[32];
    struct error why;
};

struct recorder {
    const char *name;    /* for --recorder, and in the verdict */
    const char *program; /* in messages, and the name of its log */
    bool only_by_mode;   /* --recorder does not offer it */
    bool records_memory; /* and nothing else */
    u64 usual_rate;      /* 0 if it has none */
    bool gives_way;      /* SIGUSR1 makes it cheaper by one step */
    bool is_foreign; /* not ours: it repeats the signal that ended it, and what it says is for the
                        log */
    bool misses_threads; /* that begin or end while it attaches */
    bool stops_threads;  /* and so reads an interpreter's frames with no BPF */
    const char *instead; /* follows "using", where it stands in for another */
    const char *without; /* follows "using", where it is the one that cannot; or NULL */
    const char *advice;  /* for when it fails; or NULL */

    enum fit (*fit)(const struct plan *plan);
    /* Whether it works here, found by trying. It sets the plan's event. */
    bool (*probe)(struct plan *plan, struct refusal *refusal);
    /* Fills in the plan's command, and any stages that must follow it. */
    void (*prepare)(struct plan *plan);

    /* For `collect doctor`: its row, unless the area is NULL. On success `refusal->why` says what
     * works. */
    const char *area;
    bool (*examine)(struct plan *plan, struct refusal *refusal);
};

/* NULL ends it. Of those that fit equally, the first is tried first. */
extern const struct recorder *const recorders[];

const struct recorder *recorder_named(const char *name);
