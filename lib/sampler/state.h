/* Inside the sampler: what its files share. */
#pragma once

#include "base/map.h"
#include "sampler/holders.h"
#include "sampler/ring.h"
#include "sampler/sampler.h"
#include "target/existing.h"

enum {
    FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, of Linux 6.0 */
};

/* An event, and its ring on each CPU. */
struct source {
    struct pmu_event *event;
    struct stream_event described; /* only the attr is set */
    u64 id;                        /* in the stream, in place of the kernel's many ids */
    struct ring *rings;            /* as the sampler's `cpus` */
};

struct sampler {
    struct session *session;
    int *cpus;
    size_t cpu_count;
    int poll_fd;
    struct holders holders;

    /* Mappings and tasks have rings of their own, which wake us at the first byte. */
    struct source sideband;
    struct pmu_event sideband_event;
    struct pmu_part sideband_part;
    struct source sources[SAMPLER_EVENTS_MAX];
    size_t source_count;
    const struct perf_event_attr *own_attr; /* from sampler_describe */
    const char *own_name;

    bool per_thread;    /* events follow threads and their offspring, not whole CPUs */
    bool may_repeat;    /* a thread may have inherited an event and been given another */
    struct map counted; /* by thread, CPU and source: which of those events is believed */
    struct map known;   /* the pids whose mappings are in the stream, and until when that holds */
    struct map stack_starts; /* by pid, once a sample has needed it */
    u64 exits;
    u64 execs;
    struct map followed; /* the pids that have events, or were refused them */
    u64 next_scan;
    size_t refused;
    struct error refusal;

    u64 drained_at;
    u64 lost;    /* what the kernel has reported so far */
    u64 dropped; /* by us, and not yet reported */
    bool sideband_lost;
    struct buf scratch;
    struct buf batch;
};

/* attach.c */
int attach_target(struct sampler *sampler, struct error *err);
/* Now and then, finds processes that have joined a target that is followed thread by thread. */
void attach_newcomers(struct sampler *sampler);

/* drain.c */
void drain_rings(struct sampler *sampler);
void drain_report_lost(struct sampler *sampler, u64 count);
struct existing drain_existing(struct sampler *sampler, u64 time);
