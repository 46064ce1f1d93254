#include "output.h"

#include <time.h>

#include "perfio/header.h"
#include "perfio/sample.h"
#include "space.h"
#include "target/existing.h"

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
        attr.sample_stack_user = SPACE_SNAPSHOT_MAX;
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
}

void output_mapping(struct output *output, pid_t pid, const struct proc_mapping *mapping, u64 time)
{
    struct existing existing = {&output->session->outlet.bytes, output->attrs, output->first_id,
                                time, false};
    existing_mapping(&existing, pid, mapping);
}

void output_sample(struct output *output, enum time_kind kind, struct sample_id who, u64 length,
                   const struct shot *shot)
{
    if (outlet_is_congested(&output->session->outlet)) {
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
        .stack = {shot->stack.data, shot->stack.size},
    };
    if (!sample_encode(&output->session->outlet.bytes, &output->attrs[kind], &sample))
        output->lost++;
}
