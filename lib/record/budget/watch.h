/* Attends a recording that our parent runs: its endings, its budget and the kernel's account. */
#pragma once

#include "os/endings.h"
#include "record/budget/governor.h"

/* These are exit statuses too. */
enum watch_end {
    WATCH_TARGET_ENDED = 0,
    WATCH_TIME_UP = 3,
    WATCH_OTHER_ENDED = 4,
    WATCH_BUDGET = 5,
};

struct watch {
    struct endings endings; /* begun */
    struct governor governor;
    pid_t recorder; /* that can give way; or 0 */
    int audit_fd;   /* is told when the account is open; -1 for no account */
    sigset_t while_waiting;
};

/* Call it first. TERM, and INT and HUP unless they are ignored, then end the watch in order. */
void watch_catch_signals(struct watch *watch);
/* Notes a problem with the code `budget` if the collector had to give way. */
enum watch_end watch_recording(struct watch *watch);
/* Ends `job` and its descendants, and says why, if memory runs out before it is done. */
enum watch_end watch_saving(struct watch *watch, pid_t job);
