/* Inside the sampler: what its files share. */
#pragma once

#include "os/members.h"
#include "record/builtin/frames.h"
#include "record/builtin/holders.h"
#include "record/builtin/ring.h"
#include "record/builtin/sampler.h"
#include "record/existing.h"
#include "stream/diffs.h"

enum {
    FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, of Linux 6.0 */
    /* The kernel takes about 1.3 KB for each, and a thread needs two or more on every CPU. */
    THREAD_EVENTS_MAX = 32768,
    MANY_THREADS = 32,
};

/* An event, and its ring on each CPU. */
struct source {
    struct pmu_event *event;
    struct stream_event described;  /* only the attr is set */
    struct perf_event_attr written; /* as its samples are in the stream */
    u64 id;                         /* in the stream, in place of the kernel's many ids */
    struct ring *rings;             /* as the sampler's `cpus` */
};

/* What an event is opened on: a thread, or else each CPU, which a cgroup may confine. */
struct scope {
    pid_t tid; /* or -1 */
    int cgroup_fd;
};

/* For events that follow threads and their offspring. */
struct thread_events {
    struct map followed;    /* the pids that have events, or were refused them */
    struct map passed_over; /* the threads that get none, to stay under THREAD_EVENTS_MAX */
    bool frugal;            /* only on the CPUs where a thread may run */
    bool with_starters;
    bool begun;         /* some processes have their events, and may pass them on */
    bool only_samples;  /* the sideband's events are open already */
    bool may_repeat;    /* a thread may have inherited an event and been given another */
    struct map counted; /* by thread, CPU and source: which of those events is believed */
    u64 began_at;
    u64 unfound_ns; /* the CPU time of newcomers before they had events */
    size_t left_out;
    size_t refused;
    struct error refusal;
};

/* Since the events that sample were last opened. */
struct turnover {
    u64 threads; /* at that time */
    u64 births;
    u64 deaths;
    u64 samples;
};

struct sampler {
    struct session *session;
    int *cpus;
    size_t cpu_count;
    int poll_fd;
    size_t ring_size;

    /* Mappings and tasks have rings of their own, which wake us at the first byte. */
    struct source sideband;
    struct pmu_event sideband_event;
    struct pmu_part sideband_part;
    struct holders sideband_events;
    struct source sources[SAMPLER_EVENTS_MAX];
    size_t source_count;
    struct holders sample_events;
    struct map starters; /* see starters.c */
    struct {
        const struct perf_event_attr *attr;
        const char *name;
    } own[SAMPLER_EVENTS_MAX + 1]; /* from sampler_describe */
    size_t own_count;
    struct sampler_listener listener;
    struct frame_copies *copies;   /* NULL without BPF */
    struct script_tables *scripts; /* theirs, or the caller's; or NULL */

    struct members members;
    bool per_thread;
    bool filters; /* the events also see processes that are not the target's */
    char *group;  /* the cgroup around a tree, which confines its events on CPUs; or NULL */
    struct thread_events threads;
    struct turnover turnover;
    struct proc_schedstat runs; /* of some of the threads, as last read */
    u64 next_runs;
    bool runs_briefly;
    bool group_refused;
    size_t next_checked; /* of the members, for having left the group */
    u64 next_restart;

    struct map known; /* the pids whose mappings are in the stream, and until when that holds */
    struct map stack_starts; /* by pid, once a sample has needed it */
    u64 exits;               /* of processes */
    u64 thread_exits;
    u64 execs;

    u64 drained_at;
    u64 lost;         /* what the kernel has reported so far */
    u64 lost_counted; /* by events that are closed */
    u64 dropped;      /* by us, and not yet reported */
    bool sideband_lost;
    bool writes_diffs;
    struct diffs diffs;
    struct buf scratch;
    struct buf batch;
};

static inline size_t source_index(const struct sampler *sampler, const struct source *source)
{
    return (size_t)(source - sampler->sources);
}

/* open.c */
int open_sideband(struct sampler *sampler, struct scope scope, struct error *err);
int open_samplers(struct sampler *sampler, struct scope scope, struct error *err);
/* Once for each opening, at its end. */
void read_losses(struct sampler *sampler);
/* That, and drains too. */
void close_samplers(struct sampler *sampler);
/* A descriptor whose records go to the source's ring on the CPU at `place` in `cpus`. */
int open_into_ring(const struct sampler *sampler, const struct source *source,
                   const struct perf_event_attr *attr, struct scope scope, size_t place,
                   struct error *err);

/* attach.c */
int attach_target(struct sampler *sampler, struct error *err);
/* After close_samplers. */
int attach_again(struct sampler *sampler, struct error *err);
/* Now and then, follows a target that has changed. */
int attach_review(struct sampler *sampler, struct error *err);

/* threads.c */
/* Of the members as last scanned. */
u64 threads_count(const struct sampler *sampler);
u64 threads_events_each(const struct sampler *sampler);
int threads_attach(struct sampler *sampler, struct error *err);
/* For members that have joined from outside. */
void threads_attach_newcomers(struct sampler *sampler);
void threads_note_gaps(const struct sampler *sampler);
void threads_free(struct thread_events *threads);

/* starters.c */
bool starters_suit(const struct sampler *sampler);
void starters_add(struct sampler *sampler, pid_t tid, size_t place, int regular_fd);
/* Whether a starter took this sample, which then gets the regular period. */
bool starters_take(struct sampler *sampler, struct sample *sample);
/* Their last samples are still known after the first, and until the second. */
void starters_stop(struct sampler *sampler);
void starters_free(struct sampler *sampler);

/* drain.c */
void drain_rings(struct sampler *sampler);
void drain_report_lost(struct sampler *sampler, u64 count);
struct existing drain_existing(struct sampler *sampler, u64 time);
