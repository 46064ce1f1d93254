/* What the parts of the sampler share. */
#pragma once

#include "record/ptrace/preempt.h"
#include "symbols/unwind/blocked.h"

struct recording {
    const struct recorder_options *options; /* borrowed */
    struct output output;
    struct table table;
    struct preempter preempter;
    bool preempts; /* the kernel has the accounts that this takes */
    int stops_fd;
    s64 period;
    bool waits;
    struct blocked_files files;
    size_t kept_stacks; /* bytes, in open waits */
    struct shot shot;   /* of the sample at hand */
    u64 search_at;      /* no pool is searched before this */
    u64 try_at;         /* nor any thread tried, after a miss */
    struct map refused; /* the pids that were left out */
    const char *refusal;
    struct error why;
};

static inline struct sample_id recording_who(const struct watched_thread *thread, u64 time)
{
    const struct watched_process *process = thread->process;
    return (struct sample_id){
        .pid = process->pid, .tid = thread->tid, .time = MAX(time, process->space.changed_at)};
}

/* The clocks are not read at one instant, so busy threads leave up to a tick each in the pool. */
static inline s64 recording_noise(const struct recording *recording,
                                  const struct watched_process *process)
{
    return (s64)(process->moving * recording->preempter.ticks.length);
}

/* Takes note that a thread could not be read or stopped. After a few, its process gets a rest. */
void recording_refused(struct recording *recording, struct watched_thread *thread, int error);
