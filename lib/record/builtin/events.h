/* Turns perfrec's options into the events to open. */
#pragma once

#include "record/builtin/sampler.h"
#include "record/options.h"
#include "record/pmu/event.h"

/* Zero is empty. It owns the events. */
struct perfrec_events {
    /* The event that is sampled, then context switches if their stacks are wanted and allowed. */
    struct pmu_event items[SAMPLER_EVENTS_MAX];
    size_t count;
    u64 rate;
    u32 snapshot; /* 0 for none */
    bool with_kernel;
};

int perfrec_choose_events(const struct recorder_options *options, struct perfrec_events *events,
                          struct error *err);
/* The ring for each event and CPU, unless --buffer-size gives one. */
size_t perfrec_ring_size(size_t cpu_count, size_t event_count);
/* Asks for stacks, with snapshots that suit rings of this size. */
void perfrec_ask_for_stacks(struct perfrec_events *events, const struct recorder_options *options,
                            size_t ring_size);
/* Makes the events cheaper by one step, and the rings that they need smaller. False if nothing is
 * left to give. */
bool perfrec_give_way(struct perfrec_events *events, size_t *ring_size);
void perfrec_events_free(struct perfrec_events *events);
