/* Turns perfrec's options into the events to open. */
#pragma once

#include "pmu/event.h"
#include "sampler/sampler.h"
#include "target/options.h"

/* Zero is empty. It owns the events. */
struct perfrec_events {
    /* The event that is sampled, then context switches if their stacks are wanted and allowed. */
    struct pmu_event items[SAMPLER_EVENTS_MAX];
    size_t count;
    u64 rate;
    bool with_kernel;
};

int perfrec_choose_events(const struct recorder_options *options, struct perfrec_events *events,
                          struct error *err);
/* Asks for stacks, with snapshots that suit rings of this size. */
void perfrec_ask_for_stacks(struct perfrec_events *events, enum stacks_mode stacks,
                            size_t ring_size);
void perfrec_events_free(struct perfrec_events *events);
