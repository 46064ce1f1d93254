#include "record/plan/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/notes.h"
#include "base/text.h"
#include "os/child.h"
#include "runtime/runtime.h"
#include "stream/record.h"

#define PROBE_LIMIT_NS (60 * NS_PER_SECOND)
#define RING_LEAST (64 << 10)
#define RING_MILLISECONDS 32 /* the least that a ring of large snapshots should last */
#define SNAPSHOT_USUAL 8192

bool plan_wants_waits(const struct plan *plan)
{
    return plan->asked.thread_time || plan->asked.off_cpu;
}

bool plan_wants_a_clock(const struct plan *plan)
{
    static const char *const clocks[] = {"cpu-clock", "cpu-clock:u", "task-clock", "task-clock:u"};
    for (size_t i = 0; plan->asked.event && i < COUNT_OF(clocks); i++)
        if (strcmp(plan->asked.event, clocks[i]) == 0)
            return true;
    return !plan->asked.event;
}

const char *plan_stacks_name(enum stacks_mode stacks)
{
    return stacks == STACKS_FP ? "fp" : stacks == STACKS_DWARF ? "dwarf" : "auto";
}

u64 plan_ring_size(struct plan *plan, u64 usual)
{
    u64 cpus = (u64)sysconf(_SC_NPROCESSORS_ONLN);
    u64 asked = plan->asked.buffer_size, size = asked ? asked : usual;
    while (plan->rings_most && size * cpus > plan->rings_most && size >= 2 * RING_LEAST)
        size /= 2;
    if (size < asked)
        plan_say(plan, "taking a ring of %" PRIu64 " KiB a CPU, to stay inside the memory budget",
                 size >> 10);
    plan->rings = size * cpus;
    return size;
}

u32 plan_snapshot_size(const struct plan *plan, u64 ring)
{
    const struct runtime *runtime = plan->launched ? runtime_of_command(plan->launched) : NULL;
    u32 size = runtime ? runtime->snapshot_size : 0;
    struct pids members = {0};
    /* One process of a whole machine does not decide for the others. */
    if (!plan->launched && (plan->asked.target.kind != TARGET_ALL || proc_in_pid_namespace()))
        target_members(&plan->asked.target, &members);
    for (size_t i = 0; i < members.count && size < RECORDER_SNAPSHOT_MAX; i++)
        if ((runtime = runtime_of_process(members.items[i])))
            size = MAX(size, runtime->snapshot_size);
    pids_free(&members);
    u64 samples = MAX(plan->rate, RECORDER_DEFAULT_RATE) * RING_MILLISECONDS / 1000;
    size = (u32)MIN(size, ring / samples) / 1024 * 1024;
    return size > SNAPSHOT_USUAL ? size : 0;
}

static void add_program(struct words *words, const char *program)
{
    char *self = proc_link(getpid(), "exe");
    words_add(words, "%.*s%s", self ? (int)(path_leaf(self) - self) : 0, self ? self : "", program);
    free(self);
}

bool plan_probe_program(const struct plan *plan, const char *program, const char *means,
                        struct refusal *refusal)
{
    struct words argv = {0};
    struct child run;
    add_program(&argv, program);
    words_add(&argv, "--probe");
    target_to_options(&plan->asked.target, &argv);
    bool works = child_run(&run, (const char *const *)argv.items, PROBE_LIMIT_NS);
    char *failure = child_failure(&run), *rest = buf_cstr(&run.output);
    const char *code = strsep(&rest, "\t"), *cause = strsep(&rest, "\t"),
               *fix = strsep(&rest, "\n");
    if (!works) {
        fail(&refusal->why, EPERM, "%s", fix ? cause : failure);
        error_fix(&refusal->why, "%s", fix ? fix : "");
        plan_refuse(refusal, fix ? code : "failed", &refusal->why, "record with %s", means);
    }
    free(failure);
    child_free(&run);
    words_free(&argv);
    return works;
}

void plan_own_command(struct plan *plan)
{
    struct words *command = &plan->command;
    add_program(command, plan->recorder->program);
    target_to_options(&plan->asked.target, command);
    words_add(command, "--stacks=%s", plan_stacks_name(plan->stacks));
    if (plan->recorder->only_by_mode)
        return;
    words_add(command, "--rate=%" PRIu64, plan->rate);
    if (plan_wants_waits(plan))
        words_add(command, plan->asked.off_cpu ? "--off-cpu" : "--thread-time");
}

struct words *plan_add_stage(struct plan *plan, const char *program)
{
    struct words *stage = &plan->stages[plan->stage_count++];
    words_add(stage, "%s", program);
    return stage;
}

void plan_add_waits(struct plan *plan)
{
    if (!plan_wants_waits(plan))
        return;
    struct words *stage = plan_add_stage(plan, "waittime");
    words_split(stage, plan->asked.off_cpu ? "--live --off-cpu" : "--live");
    target_to_options(&plan->asked.target, stage);
}

static void settle_rate(struct plan *plan)
{
    u64 usual = plan->recorder->usual_rate;
    plan->rate = usual && plan->asked.rate ? plan->asked.rate : usual;
    if (!plan->rate_most || plan->rate <= plan->rate_most)
        return;
    char *cause = xformat("the rate is %" PRIu64 " Hz instead of %" PRIu64
                          ", so that the collector stays inside its share of the CPU",
                          plan->rate_most, plan->rate);
    plan_say(plan, "%s", cause);
    note_problem("budget", cause, "give a larger --max-cpu, or record from outside the CPU quota");
    free(cause);
    plan->rate = plan->rate_most;
}

static void print_summary(const struct plan *plan)
{
    const char *program = plan->recorder->program;
    if (plan->asked.locks)
        field_print("summary", "%s, waits for locks%s", program,
                    plan->recorder->only_by_mode ? "" : ", without their holders");
    else if (plan->asked.off_cpu)
        field_print("summary", "%s, blocked time", program);
    else if (plan->asked.memory)
        field_print("summary", "%s, memory", program);
    else
        field_print("summary", "%s, %s at %" PRIu64 " Hz", program,
                    plan->asked.thread_time ? "thread time" : plan->event, plan->rate);
}

static void note_facts(const struct plan *plan)
{
    note_fact("recorder", "%s", plan->recorder->name);
    note_fact("event", "%s", plan->asked.locks ? EVENT_LOCKED : plan->event);
    if (plan->asked.locks)
        note_fact("locks", "1");
    note_fact("stacks", "%s", plan_stacks_name(plan->stacks));
    if (plan->rate)
        note_fact("rate", "%" PRIu64, plan->rate);
}

int plan_print(struct plan *plan, struct error *err)
{
    const struct recorder *recorder = plan->recorder;
    plan->stacks = plan->asked.stacks;
    settle_rate(plan);
    recorder->prepare(plan);
    if (plan->more_events && !plan->samples_more_events)
        plan_say(plan, "counting %s without stacks: only perf, on CPU time, samples several events",
                 plan->more_events);
    note_facts(plan);

    field_print("recorder", "%s", recorder->name);
    field_print("program", "%s", recorder->program);
    print_summary(plan);
    field_print("advice", "%s%s'collect doctor' shows what works here",
                recorder->advice ? recorder->advice : "", recorder->advice ? "; " : "");
    if (plan->rings)
        field_print("rings", "%" PRIu64, plan->rings);
    if (plan->stacks != STACKS_FP)
        field_print("snapshots", "1");
    if (recorder->gives_way)
        field_print("gives-way", "1");
    if (recorder->is_foreign)
        field_print("foreign", "1");
    if (recorder->misses_threads && plan->asked.target.kind == TARGET_PIDS)
        field_print("misses-threads", "1");
    bool fits =
        words_print("environment", &plan->environment) && words_print("command", &plan->command);
    for (size_t i = 0; fits && i < plan->stage_count; i++)
        fits = words_print("stage", &plan->stages[i]);
    return fits ? 0 : fail(err, EINVAL, "the recorder's command holds a tab or a newline");
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->stage_count; i++)
        words_free(&plan->stages[i]);
    words_free(&plan->command);
    words_free(&plan->environment);
    words_free(&plan->failed);
    free(plan->sampled.encoding);
    free(plan->program_path);
    free(plan->event);
    target_free(&plan->asked.target);
}
