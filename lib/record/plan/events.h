/* Finds the perf event to sample, and what the target allows, by trying. */
#pragma once

#include "record/recorder.h"

/* Zero is not yet tried. It owns the encoding. */
struct sampled_event {
    bool tried, works;
    struct refusal refusal;
    char *encoding;
    bool hardware, user_only;
    bool unknown;             /* to us: a foreign recorder may know it */
    struct error busy;        /* why the clock stands in for a counter; or empty */
    struct error kernel_side; /* why that is left out; or empty */
    /* Why only a recorder that opens each thread itself, as its user, can record the target. */
    bool needs_each_thread;
    struct refusal whole_target;
};

/* Fills `plan->sampled` once, and sets the plan's event or copies the refusal. */
bool events_probe(struct plan *plan, struct refusal *refusal);
/* The same for an event that is unknown to us, which is taken as it is spelt. */
bool events_probe_foreign(struct plan *plan, struct refusal *refusal);
/* Says and notes what the event leaves out. */
void events_report(const struct plan *plan);
