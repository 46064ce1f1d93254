#include "record/ptrace/output.h"

#include <time.h>

#include "record/existing.h"
#include "record/ptrace/space.h"
#include "runtime/script/carry.h"
#include "stream/header.h"
#include "stream/sample.h"

enum {
    BACKLOG_MAX = 384 << 10,
};

static u64 id_of(enum time_kind kind)
{
    return (u64)kind + 1;
}

static struct perf_event_attr attr_of(const struct output *output, enum time_kind kind, u64 rate)
{
    bool running = kind == TIME_RUNNING;
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = running ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_BPF_OUTPUT,
        .sample_period = running ? rate : 1,
        .freq = running,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_CALLCHAIN,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    if (output->snapshots) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = UNWIND_REGS_MASK;
        attr.sample_stack_user = (u32)output->snapshot_size;
        script_mark_attr(&attr);
    }
    return attr;
}

void output_begin(struct output *output, struct session *session,
                  const struct recorder_options *options)
{
    static const char *const names[TIME_KINDS] = {"cpu-clock", EVENT_BLOCKED, EVENT_RUNNABLE};
    bool wanted[TIME_KINDS] = {!options->off_cpu, options->off_cpu || options->thread_time,
                               options->thread_time};
    *output = (struct output){.session = session, .snapshots = options->stacks != STACKS_FP};
    output->snapshot_size = options->snapshot_size ? options->snapshot_size : SPACE_SNAPSHOT_MAX;
    output->scripts = output->snapshots ? script_copier_new() : NULL;
    for (enum time_kind kind = 0; kind < TIME_KINDS; kind++) {
        u64 id = id_of(kind);
        output->attrs[kind] = attr_of(output, kind, options->rate);
        if (wanted[kind])
            header_encode_event(&session->outlet.bytes, &output->attrs[kind], names[kind], &id, 1);
    }
    output->first_id = id_of(options->off_cpu ? TIME_BLOCKED : TIME_RUNNING);
    header_encode_host(&session->outlet.bytes);
}

static struct sample_id who_is(const struct output *output, pid_t pid, pid_t tid, u64 time)
{
    return (struct sample_id){.pid = pid, .tid = tid, .time = time, .id = output->first_id};
}

void output_round(struct output *output, u64 now)
{
    if (output->lost) {
        struct sample_id who = who_is(output, 0, 0, now);
        lost_encode(&output->session->outlet.bytes, output->attrs, &who, output->lost);
        output->lost = 0;
    }
    session_round(output->session);
    output->earliest = output->last_round;
    output->last_round = now;
}

void output_comm(struct output *output, const struct comm_record *comm, u64 time)
{
    struct sample_id who = who_is(output, comm->pid, comm->tid, time);
    comm_encode(&output->session->outlet.bytes, output->attrs, &who, comm);
}

void output_task(struct output *output, u32 type, const struct task_record *task)
{
    struct sample_id who = who_is(output, task->pid, task->tid, task->time);
    task_encode(&output->session->outlet.bytes, output->attrs, &who, type, 0, task);
    if (output->scripts && task->pid == task->tid)
        script_copier_forget(output->scripts, task->pid);
}

void output_mapping(struct output *output, pid_t pid, const struct proc_mapping *mapping, u64 time)
{
    struct existing existing = {&output->session->outlet.bytes, output->attrs, output->first_id,
                                time, false};
    existing_mapping(&existing, pid, mapping);
    if (output->scripts && mapping->inode)
        script_copier_remapped(output->scripts, pid);
}

bool output_is_behind(const struct output *output)
{
    return outlet_backlog(&output->session->outlet) > backlog_limit(BACKLOG_MAX) / 2;
}

void output_sample(struct output *output, enum time_kind kind, struct sample_id who, u64 length,
                   const struct shot *shot)
{
    if (outlet_backlog(&output->session->outlet) > 2 * BACKLOG_MAX) {
        output->lost++;
        return;
    }
    who.id = id_of(kind);
    who.cpu = shot->cpu;
    who.time = MAX(who.time, output->earliest);
    struct sample sample = {
        .misc = PERF_RECORD_MISC_USER,
        .who = who,
        .ip = shot->state.regs[UNWIND_REG_PC],
        .period = length,
        .chain = shot->chain.data,
        .chain_length = shot->chain.size / sizeof(u64),
        .regs_abi = shot->state.is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
        .regs = shot->state.regs,
        .raw = {shot->script.data, shot->script.size},
        .stack = {shot->stack.data, MIN(shot->stack.size, SPACE_SNAPSHOT_MAX - shot->script.size)},
    };
    if (!sample_encode(&output->session->outlet.bytes, &output->attrs[kind], &sample))
        output->lost++;
}
