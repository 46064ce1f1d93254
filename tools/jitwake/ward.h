/* One runtime in our care: switching its log on, tending it, and switching it off. */
#pragma once

#include "claim.h"
#include "request.h"

enum ward_outcome {
    WARD_WOKEN,
    WARD_SHARED,   /* we had woken it already */
    WARD_REPAIRED, /* its own jitdump had stopped; it goes on, and stays the user's */
    WARD_ADOPTED,  /* it logs because we launched it so */
    WARD_WORKING,  /* it logs by the user's wish, and is left alone */
};

/* It must not move once it is open. */
struct ward {
    struct jit_process process;
    struct claim claim;
    bool claimed;
    bool repaired; /* its own jitdump goes on by our asking, and may stop again */
    /* Set these before ward_wake: */
    bool pin;      /* leave it on when we exit */
    bool launched; /* we launched it or an ancestor */
    bool only_adopt;
    u64 map_cost; /* of a JVM's last map */
};

/* Inspects the process. Close the ward whether this fails or not. */
int ward_open(struct ward *ward, pid_t pid, struct error *err);
void ward_close(struct ward *ward);

/* Whether it has a log of its own, so that waking it would do nothing. */
bool ward_logs_already(const struct ward *ward);
bool ward_is_stopped(const struct ward *ward);
bool ward_folder_is_nearly_full(const struct ward *ward);

/* An outcome, or a negative errno: -EAGAIN if it may work later. Even after a failure it may be
 * `claimed`, and then needs ward_release. */
int ward_wake(struct ward *ward, const struct patience *patience, struct error *err);
/* A JVM that we woke writes a new map; a .NET whose jitdump has stopped begins another. */
int ward_refresh(struct ward *ward, const struct patience *patience, struct error *err);

enum ward_release {
    RELEASE_HOLD,  /* off unless it is pinned, or another recording needs it */
    RELEASE_PIN,   /* off unless a recording needs it */
    RELEASE_FORCE, /* off */
};

/* 1 if it is now off and its files are gone, 0 if it stays on; -ENOENT if it was not ours. */
int ward_release(struct ward *ward, enum ward_release how, struct error *err);
/* For a log that cannot be switched off: frees the room of all but its end. */
void ward_trim_logs(const struct ward *ward);
