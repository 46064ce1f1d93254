/* Runs perf events on a target, and writes what they give to a session's stream, together with the
 * records that describe the target's threads and mappings.
 *
 * Call sampler_new, sampler_map_rings, sampler_add for each event, and sampler_start. Then wait on
 * sampler_fd and call sampler_drain in turn, and end with sampler_stop. */
#pragma once

#include "record/pmu/event.h"
#include "record/session.h"
#include "stream/sample.h"

enum {
    SAMPLER_EVENTS_MAX = 2,
    /* The fields of every event's samples; the first event added has id 1, the next 2. */
    SAMPLER_FIELDS = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                     PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD,
};

struct sampler;
struct script_tables;

/* Borrows the session, and its target. */
struct sampler *sampler_new(struct session *session);
void sampler_free(struct sampler *sampler);

size_t sampler_cpu_count(const struct sampler *sampler);
/* Maps rings for `event_count` events on each CPU, halving `size` until the mlock limit allows. */
int sampler_map_rings(struct sampler *sampler, size_t event_count, size_t *size, struct error *err);
/* Borrows the event, whose attrs say how often to sample and what to take besides SAMPLER_FIELDS.
 */
void sampler_add(struct sampler *sampler, struct pmu_event *event);

/* After any sampler_add, for a caller that makes its own samples, with SAMPLER_FIELDS and the id
 * that is returned. Both are borrowed. */
u64 sampler_describe(struct sampler *sampler, const struct perf_event_attr *attr, const char *name);
/* For such a caller too: keeps its BPF program told of the interpreters. Borrowed, or NULL. */
void sampler_use_tables(struct sampler *sampler, struct script_tables *tables);

/* Either function may be NULL. */
struct sampler_listener {
    /* Hears of tasks and mappings, also of some that are not the target's. */
    void (*sideband)(void *context, const struct record *record);
    /* May change a sample of an added event before it is written. */
    void (*sample)(void *context, struct sample *sample);
    void *context;
};

void sampler_listen(struct sampler *sampler, struct sampler_listener listener);
/* See stream/diffs.h. */
void sampler_write_diffs(struct sampler *sampler);
/* Makes sampler_fd readable when `fd` is. */
void sampler_watch(struct sampler *sampler, int fd);

/* Opens the events, and begins the stream. `with_kernel` describes the kernel's mappings too. */
int sampler_start(struct sampler *sampler, bool with_kernel, struct error *err);
/* Readable when a mapping has changed or a ring is filling. */
int sampler_fd(const struct sampler *sampler);
/* Appends all that the rings hold to the session's output. It fails if the target has changed
 * so that it needs new events, and they cannot be opened. */
int sampler_drain(struct sampler *sampler, struct error *err);
/* Opens the events anew, once their rate or snapshot has been changed, with rings of this size. */
int sampler_reopen(struct sampler *sampler, size_t ring_size, struct error *err);
/* Before a sample of the caller's own: describes a process that came into the target unseen. */
void sampler_introduce(struct sampler *sampler, pid_t pid, u64 time);
/* Reports samples of the caller's own as lost. */
void sampler_add_lost(struct sampler *sampler, u64 count);
/* How many programs have ended so far, by exit or by exec. */
u64 sampler_endings(const struct sampler *sampler);
/* Drains for the last time, and reports what was lost. */
void sampler_stop(struct sampler *sampler);
