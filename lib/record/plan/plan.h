/* The plan of a recording: which recorder, how it is run, and what the user should be told. */
#pragma once

#include "record/plan/events.h"
#include "record/recorder.h"

enum {
    PLAN_STAGES_MAX = 4
};

/* The caller fills the first part and zeroes the rest. It owns the rest, until plan_free. */
struct plan {
    struct recorder_options asked; /* with its target resolved */
    const struct recorder *wanted; /* NULL for the one that fits best */
    struct words failed;           /* the names of those that did not start */
    const char *failure;           /* why the last of them did not */
    const char *more_events;       /* to sample as well, between commas; or NULL */
    const char *launched;          /* the command that the target is about to become; or NULL */
    u64 rings_most, rate_most;     /* the budget's; 0 for any */
    bool quiet;                    /* print and note nothing while choosing */

    struct sampled_event sampled; /* for the recorders of perf events, once one has asked */
    const struct recorder *recorder;
    char *event;
    char *program_path; /* of a foreign recorder */
    u64 rate;
    u64 rings; /* their size together */
    enum stacks_mode stacks;
    bool samples_more_events;
    struct words environment, command;
    struct words stages[PLAN_STAGES_MAX]; /* between the recorder and idinject */
    size_t stage_count;
};

/* Prints "say" fields as it goes. False, after the cause and the fix, if nothing can record, or not
 * what was asked for. */
bool plan_choose(struct plan *plan);
/* Prints the chosen plan as fields, and notes its facts. */
int plan_print(struct plan *plan, struct error *err);
void plan_free(struct plan *plan);

/* For the recorders. */

void plan_say(const struct plan *plan, const char *format, ...) PRINTF(2, 3);
/* Returns false. `why` may be the refusal's own. */
bool plan_refuse(struct refusal *refusal, const char *code, const struct error *why,
                 const char *what, ...) PRINTF(4, 5);
bool plan_wants_waits(const struct plan *plan);
bool plan_wants_a_clock(const struct plan *plan);
const char *plan_stacks_name(enum stacks_mode stacks);
/* The size of each CPU's ring: what was asked for or `usual`, within the budget. Sets `rings`. */
u64 plan_ring_size(struct plan *plan, u64 usual);
/* The snapshot that the target's runtimes need, as far as a ring of this size allows; or 0. */
u32 plan_snapshot_size(const struct plan *plan, u64 ring);
/* Runs `PROGRAM --probe` on the target, in a child, since a seccomp filter may kill for it. */
bool plan_probe_program(const struct plan *plan, const char *program, const char *means,
                        struct refusal *refusal);
/* Starts the command with one of our programs, the target, the stacks, the rate and the mode. */
void plan_own_command(struct plan *plan);
/* Adds one of our programs as the next stage, and returns its words. */
struct words *plan_add_stage(struct plan *plan, const char *program);
/* Adds the stage that turns context switches into waits, if those are wanted. */
void plan_add_waits(struct plan *plan);
