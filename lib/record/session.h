/* The life of a recorder: waiting for work, and every reason to stop. One to a process. */
#pragma once

#include "os/target.h"
#include "stream/outlet.h"

enum session_state {
    SESSION_RUNNING,
    SESSION_OVER,   /* a signal came, the time is up or the targets are gone: finish, exit 0 */
    SESSION_BROKEN, /* stdout is closed or cannot be written: stop at once */
};

/* How long a recorder may keep a sample. Readers hold it for one more round. */
#define SESSION_TICK (100 * NS_PER_MS)

struct session {
    const struct target *target; /* borrowed */
    enum session_state state;
    u64 deadline;
    u64 next_check;
    struct outlet outlet; /* session_wait goes on writing it */
    unsigned empty_rounds;
};

/* Catches INT, TERM and USR1 even if they were ignored or blocked, and HUP unless it was ignored.
 * It ignores PIPE. Call it first: a signal during the set-up then ends the recording cleanly too.
 */
void session_begin(struct session *session, const struct target *target);
/* How many times SIGUSR1 has asked us to give way: to lower our cost by one more step. The signal
 * also ends a session_wait. */
unsigned session_give_way_steps(void);
/* Asks the scheduler to run us soon after we wake, as far as our privileges go. */
void session_hurry(void);
/* From Linux 6.12 a short slice, which anybody may ask for, lets us preempt on waking. */
void session_shorten_slice(u64 slice_ns);
/* Starts the clock. Zero is no limit. */
void session_limit(struct session *session, u64 duration_ns);
/* Waits until `fd` (or -1) is readable, CLOCK_MONOTONIC reaches `until`, or the session ends.
 * It returns early now and then. */
enum session_state session_wait(struct session *session, int fd, u64 until);

/* Appends a FINISHED_ROUND to the outlet. */
void session_round(struct session *session);
/* That and a release, but an idle target gets only the rounds that make readers let go of the rest.
 */
void session_publish(struct session *session);
