/* The growth of a target's memory as the kernel sees it: page faults, and the resident set. */
#pragma once

#include "os/members.h"
#include "record/builtin/events.h"
#include "stream/memory/change.h"

/* Chooses the event of EVENT_GROWN. */
int growth_choose_event(const struct recorder_options *options, struct perfrec_events *events,
                        struct error *err);
/* Turns the period of one of its samples from faults into bytes. */
void growth_weigh(struct sample *sample);

/* Zero but for the target of `members`. It owns the rest. */
struct growth {
    struct members members;
    struct map resident_by_pid;
    u64 next_reading;
};

/* Writes how each resident set has changed, if that is due or this is the `last` time. */
void growth_read(struct growth *growth, struct buf *out, bool last);
void growth_free(struct growth *growth);

void memory_put_change(struct buf *out, pid_t pid, u64 time, struct change change);
