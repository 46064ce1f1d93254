/* One runtime's log: switching it on, renewing it, and switching it off. */
#pragma once

#include "runtime/wake/claim.h"
#include "runtime/wake/waker.h"

enum control_outcome {
    LOG_WOKEN,
    LOG_SHARED,   /* we had woken it already */
    LOG_REPAIRED, /* its own jitdump had stopped; it goes on, and stays the user's */
    LOG_ADOPTED,  /* it logs because we launched it so */
    LOG_WORKING,  /* it logs by the user's wish, and is left alone */
};

/* It must not move once it is open. */
struct log_control {
    struct jit_process process;
    struct claim claim;
    bool claimed;
    bool repaired; /* its own jitdump goes on by our asking, and may stop again */
    /* Set these before control_wake: */
    bool pin;      /* leave it on when we exit */
    bool launched; /* we launched it or an ancestor */
    bool only_adopt;
    bool leaks_dumps; /* it keeps one open that was switched off */
    u64 map_cost;     /* of its last snapshot */
    bool must_not_list;
    struct error why_not;
};

/* Inspects the process. Close the control whether this fails or not. */
int control_open(struct log_control *control, pid_t pid, struct error *err);
void control_close(struct log_control *control);

/* Whether it has a log of its own, so that waking it would do nothing. */
bool control_logs_already(const struct log_control *control);
/* What its logs take of memory, which is nothing unless they lie on a tmpfs. */
u64 control_log_memory(const struct log_control *control);
bool control_logs_to_memory(const struct log_control *control);
bool control_is_stopped(const struct log_control *control);
bool control_folder_is_nearly_full(const struct log_control *control);

/* 0 if it may now be asked for the code that it has, or a negative errno. -EBUSY is for good:
 * enough tries would find a quiet moment that means nothing. */
int control_may_list(struct log_control *control, const struct patience *patience,
                     struct error *err);

/* An outcome, or a negative errno: -EAGAIN if it may work later. Even after a failure it may be
 * `claimed`, and then needs control_release. */
int control_wake(struct log_control *control, const struct patience *patience, struct error *err);
/* If we woke it: it writes a new snapshot, or begins another jitdump if that has stopped. */
int control_refresh(struct log_control *control, const struct patience *patience,
                    struct error *err);

/* What its logs take, wherever they lie. */
u64 control_log_size(const struct log_control *control);
/* Has a log that only we hold begin anew, with the code that there is now. Where that would leak,
 * it frees the room of all but the log's end. */
int control_restart(struct log_control *control, const struct patience *patience,
                    struct error *err);

enum control_release {
    RELEASE_HOLD,  /* off unless it is pinned, or another recording needs it */
    RELEASE_PIN,   /* off unless a recording needs it */
    RELEASE_FORCE, /* off */
};

/* 1 if it is now off and its files are gone, 0 if it stays on; -ENOENT if it was not ours. */
int control_release(struct log_control *control, enum control_release how, struct error *err);
/* For a log that cannot be switched off: frees the room of all but its end. */
void control_trim_logs(const struct log_control *control);
