/* Moves records from the rings to the stream. */
#include <stdlib.h>

#include "record/builtin/state.h"
#include "stream/sample.h"
#include "stream/sideband.h"
#include "symbols/unwind/regs.h"

enum {
    COUNTED_MAX = 1 << 18,
    /* An event that has been silent through this many samples of another is gone. */
    STRIKES = 8,
    EXITS_BETWEEN_SWEEPS = 4096,
    TRIM_MARGIN = 256,
    PENDING_MAX = 64 << 10, /* so that a full ring is never copied whole */
};

#define AFTERLIFE NS_PER_SECOND

struct existing drain_existing(struct sampler *sampler, u64 time)
{
    const struct source *sideband = &sampler->sideband;
    return (struct existing){&sampler->session->outlet.bytes, &sideband->described.attr,
                             sideband->id, time, sampler->sideband_part.attr.mmap_data};
}

static void mark_known(struct sampler *sampler, pid_t pid)
{
    map_put(&sampler->known, (u64)pid)->number = UINT64_MAX;
    map_remove(&sampler->stack_starts, (u64)pid);
}

static void mark_execed(struct sampler *sampler, pid_t pid)
{
    mark_known(sampler, pid);
    script_tables_forget(sampler->scripts, pid);
    sampler->execs++;
}

/* A process is still sampled for a moment after its EXIT. Later, its pid is somebody else's. */
static void mark_exited(struct sampler *sampler, pid_t pid, u64 time)
{
    map_put(&sampler->known, (u64)pid)->number = time + AFTERLIFE;
    script_tables_forget(sampler->scripts, pid);
    sampler->exits++;
}

static void forget_ended(struct sampler *sampler)
{
    struct map kept = {0};
    MAP_EACH(slot, &sampler->known)
    {
        if (slot->number >= sampler->drained_at)
            map_put(&kept, slot->key)->number = slot->number;
    }
    map_free(&sampler->known);
    map_free(&sampler->stack_starts);
    map_free(&sampler->threads.counted);
    sampler->known = kept;
}

void sampler_introduce(struct sampler *sampler, pid_t pid, u64 time)
{
    const struct map_slot *slot = map_find(&sampler->known, (u64)pid);
    if (slot && time <= slot->number)
        return;
    mark_known(sampler, pid);
    script_tables_remapped(sampler->scripts, pid);
    struct existing existing = drain_existing(sampler, time);
    existing_process(&existing, pid);
}

void drain_report_lost(struct sampler *sampler, u64 count)
{
    struct sample_id who = {.pid = -1, .tid = -1, .time = monotonic_ns(), .id = 1};
    if (count)
        lost_encode(&sampler->session->outlet.bytes, &sampler->sideband.described.attr, &who,
                    count);
    sampler->dropped = 0;
}

/* The id is the last field of a record that is no sample. */
static void pass_on(struct buf *out, const struct source *source, const struct record *record)
{
    buf_add(out, record->data, record->size - sizeof(u64));
    buf_u64(out, source->id);
}

/* The kernel gives 0 for the idle task and for whatever runs outside our pid namespace, and -1 for
 * a thread in its last moments. */
static bool is_visible(const struct sample_id *who)
{
    return who->pid > 0 && who->tid > 0;
}

static bool is_wanted(struct sampler *sampler, const struct sample_id *who)
{
    return is_visible(who) && (!sampler->filters || members_has(&sampler->members, who->pid));
}

static void follow_fork(struct sampler *sampler, const struct task_record *fork, u64 time)
{
    sampler->turnover.births++;
    if (fork->pid == fork->parent_pid)
        return;
    /* Its samples from before the fork are still in the rings. */
    sampler_introduce(sampler, fork->parent_pid, MIN(sampler->drained_at, time - 1));
    mark_known(sampler, fork->pid);
    if (sampler->per_thread && target_may_be_joined(sampler->session->target))
        map_put(&sampler->threads.followed, (u64)fork->pid)->number = true;
}

static void take_sideband(struct sampler *sampler, const struct record *record)
{
    struct sample_id who = record_who(record);
    struct task_record task;
    struct comm_record comm;
    if (record->type == PERF_RECORD_LOST) {
        /* Every process is read again at its next sample. */
        sampler->sideband_lost = true;
        map_free(&sampler->known);
        return;
    }
    if (sampler->listener.sideband)
        sampler->listener.sideband(sampler->listener.context, record);
    struct mmap_record mmap;
    if ((record->misc & PERF_RECORD_MISC_MMAP_DATA) && mmap_parse(record, &mmap) && !mmap.inode)
        return;
    bool is_fork = record->type == PERF_RECORD_FORK && task_parse(record, &task);
    if (is_fork && task.pid > 0 && task.pid != task.parent_pid &&
        (sampler->filters || sampler->per_thread))
        members_fork(&sampler->members, task.parent_pid, task.pid);
    if (sampler->filters && comm_parse(record, &comm) && comm.exec && comm.pid > 0) {
        members_exec(&sampler->members, comm.pid, comm.name);
        map_remove(&sampler->known, (u64)comm.pid);
    }
    if (is_fork && !is_wanted(sampler, &who))
        map_remove(&sampler->known, (u64)task.pid);
    if (!is_wanted(sampler, &who) ||
        (is_fork && !is_wanted(sampler, &(struct sample_id){.pid = task.pid, .tid = task.pid})))
        return;
    sampler->turnover.deaths += record->type == PERF_RECORD_EXIT;
    if (record->type == PERF_RECORD_EXIT && ++sampler->thread_exits % EXITS_BETWEEN_SWEEPS == 0)
        forget_ended(sampler);
    if (is_fork)
        follow_fork(sampler, &task, who.time);
    else if (comm_parse(record, &comm) && comm.exec)
        mark_execed(sampler, comm.pid);
    else if (task_parse(record, &task) && task.pid == task.tid)
        mark_exited(sampler, task.pid, who.time);
    else if (sampler->scripts && mmap_parse(record, &mmap) && mmap.inode)
        script_tables_remapped(sampler->scripts, mmap.pid);
    pass_on(&sampler->session->outlet.bytes, &sampler->sideband, record);
}

struct timed {
    u64 time;
    size_t offset;
};

static int compare_timed(const void *a, const void *b)
{
    const struct timed *left = a, *right = b;
    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* In time order: a fork on one CPU explains a mapping on another, and the next stage acts on each
 * as it arrives. */
static void drain_sideband(struct sampler *sampler)
{
    struct source *source = &sampler->sideband;
    struct buf *batch = &sampler->batch;
    struct timed *order = NULL;
    size_t count = 0, capacity = 0;
    struct record record;
    batch->size = 0;
    for (size_t i = 0; i < sampler->cpu_count; i++) {
        ring_mark(&source->rings[i]);
        while (ring_next(&source->rings[i], &sampler->scratch, &record)) {
            record.event = &source->described;
            GROW(order, capacity, count + 1);
            order[count++] = (struct timed){record_who(&record).time, batch->size};
            buf_add(batch, record.data, record.size);
        }
    }
    if (count)
        qsort(order, count, sizeof *order, compare_timed);
    for (size_t i = 0; i < count; i++) {
        record_frame(batch->data + order[i].offset, batch->size - order[i].offset, &record);
        record.event = &source->described;
        take_sideband(sampler, &record);
    }
    free(order);
}

/* Of the events that watch one thread on one CPU, only the first to speak is believed. */
static bool is_repeat(struct sampler *sampler, const struct source *source,
                      const struct sample_id *who)
{
    if (sampler->threads.counted.count > COUNTED_MAX)
        map_free(&sampler->threads.counted);
    struct map_slot *slot =
        map_put(&sampler->threads.counted, (u64)who->tid << 32 | (u64)who->cpu << 8 | source->id);
    u64 believed = slot->number >> 8, strikes = slot->number & 0xff;
    bool repeat = believed && believed != who->id && strikes < STRIKES;
    slot->number = repeat ? slot->number + 1 : who->id << 8;
    return repeat;
}

/* Above the main thread's first frame lie its arguments, its environment and random padding. They
 * are most of a shallow stack's snapshot, and every later stage would have to copy them. */
static void trim_snapshot(struct sampler *sampler, struct sample *sample)
{
    if (!sample->stack.size || !sample->regs || sample->who.pid != sample->who.tid)
        return;
    struct map_slot *start = map_put(&sampler->stack_starts, (u64)sample->who.pid);
    struct proc_stat stat;
    if (!start->number)
        start->number = proc_thread_stat(sample->who.pid, sample->who.tid, &stat) == 0
                            ? MAX(stat.stack_start, 1)
                            : 1;
    u64 used = start->number - u64_at(sample->regs, UNWIND_REG_SP);
    if (used < sample->stack.size)
        sample->stack.size = MIN(sample->stack.size, (used + TRIM_MARGIN) & ~(u64)7);
}

static void take_sample(struct sampler *sampler, const struct source *source, size_t place,
                        const struct record *record)
{
    struct sample sample;
    struct outlet *outlet = &sampler->session->outlet;
    if (!sample_parse(record, &sample) || !is_wanted(sampler, &sample.who))
        return;
    if (!starters_take(sampler, &sample) && sampler->threads.may_repeat &&
        is_repeat(sampler, source, &sample.who))
        return;
    sampler->turnover.samples++;
    if (outlet->opened && outlet->bytes.size - outlet->released > PENDING_MAX)
        outlet_release(outlet);
    if (outlet_is_congested(outlet)) {
        sampler->dropped++;
        return;
    }
    sampler_introduce(sampler, sample.who.pid, MIN(sampler->drained_at, sample.who.time - 1));
    sample.who.id = source->id;
    trim_snapshot(sampler, &sample);
    if (sampler->copies)
        sample.raw = frame_copies_last(sampler->copies, source_index(sampler, source), place,
                                       sample.who.tid);
    if (!sample.raw.size)
        script_tables_see(sampler->scripts, sample.who.pid);
    if (sampler->listener.sample)
        sampler->listener.sample(sampler->listener.context, &sample);
    /* This also leaves out the part of the snapshot that lies beyond the stack's end. */
    if (sampler->writes_diffs && sample.regs)
        diffs_encode(&sampler->diffs, &outlet->bytes, &source->written, &sample,
                     u64_at(sample.regs, UNWIND_REG_SP));
    else
        sample_encode(&outlet->bytes, &source->written, &sample);
}

static void take_other(struct sampler *sampler, const struct source *source,
                       const struct record *record)
{
    struct sample_id who = record_who(record);
    if (record->type == PERF_RECORD_LOST) {
        struct losses losses = {0};
        losses_add(&losses, record);
        sampler->lost += losses.in_ring;
        sampler->dropped += losses.in_ring;
        return;
    }
    bool is_switch =
        record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    if (is_switch && !is_wanted(sampler, &who))
        return;
    if (is_switch && outlet_is_congested(&sampler->session->outlet))
        sampler->dropped++;
    else
        pass_on(&sampler->session->outlet.bytes, source, record);
}

static void drain_source(struct sampler *sampler, struct source *source)
{
    struct record record;
    for (size_t i = 0; i < sampler->cpu_count; i++) {
        while (ring_next(&source->rings[i], &sampler->scratch, &record)) {
            record.event = &source->described;
            if (sampler->copies &&
                frame_copies_take(sampler->copies, source_index(sampler, source), i, &record))
                continue;
            if (record.type == PERF_RECORD_SAMPLE)
                take_sample(sampler, source, i, &record);
            else
                take_other(sampler, source, &record);
        }
    }
}

void drain_rings(struct sampler *sampler)
{
    u64 now = monotonic_ns();
    /* Marked first, so that no sample goes out ahead of a mapping that it needs. */
    for (size_t i = 0; i < sampler->source_count; i++)
        for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++)
            ring_mark(&sampler->sources[i].rings[cpu]);
    drain_sideband(sampler);
    script_tables_review(sampler->scripts);
    for (size_t i = 0; i < sampler->source_count; i++)
        drain_source(sampler, &sampler->sources[i]);
    if (!outlet_is_congested(&sampler->session->outlet))
        drain_report_lost(sampler, sampler->dropped);
    sampler->drained_at = now;
}
