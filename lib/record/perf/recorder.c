/* Stock perf's row in the table of recorders. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/notes.h"
#include "base/text.h"
#include "record/perf/perfpick.h"
#include "record/plan/plan.h"
#include "record/pmu/probe.h"

/* With nothing to fall back on, a perf that is only slow to load is worth the wait. */
#define PATIENT_LIMIT_NS (12 * NS_PER_SECOND)
#define SETTLED_NS (3 * NS_PER_SECOND)

enum {
    FULL_SNAPSHOT = 8192,
    RING_LEAST_FOR_AUTO = 2 << 20,
    /* perf drains its rings late, and pads each snapshot to its full size. */
    RING_USUAL = 8 << 20,
    RINGS_USUAL = 32 << 20,
};

static enum fit fit(const struct plan *plan)
{
    const char *named = getenv("PERF");
    /* Unbuffered perf wakes at every switch, and where it sees its own, wakes itself for good. */
    if (plan_wants_waits(plan))
        return FIT_NONE;
    return (named && *named) || plan->more_events ? FIT_BEST : FIT_FALLBACK;
}

static int find_perf(struct plan *plan, const char *features, struct error *why)
{
    struct utsname system;
    uname(&system);
    struct perfpick_request request = {.root = "",
                                       .release = system.release,
                                       .features = features,
                                       .limit_ns =
                                           plan->wanted ? PATIENT_LIMIT_NS : PERFPICK_LIMIT_NS};
    struct perfpick_candidates all = {0};
    int status = perfpick(&request, &all, why);
    free(plan->program_path);
    plan->program_path = status == 0 ? xstrdup(all.list[0].path) : NULL;
    perfpick_free(&all);
    return status;
}

static bool accepts(const struct plan *plan, const char *option, const char *value)
{
    struct child run;
    const char *argv[] = {plan->program_path, "record", "--dry-run", option, value, NULL};
    bool accepted = child_run(&run, argv, PATIENT_LIMIT_NS);
    child_free(&run);
    return accepted;
}

static u64 ring_size(struct plan *plan)
{
    u64 usual = RING_USUAL, page = (u64)getpagesize();
    while (usual > RING_USUAL / 8 && usual * (u64)sysconf(_SC_NPROCESSORS_ONLN) > RINGS_USUAL)
        usual /= 2;
    u64 pages = plan_ring_size(plan, usual) / page;
    return pmu_ring_pages(MAX(pages, 1)) * page;
}

/* perf reads a process's mappings through its first thread. */
static bool has_lost_first_thread(const struct target *target)
{
    struct proc_stat stat;
    for (size_t i = 0; i < target->pids.count; i++)
        if (proc_stat(target->pids.items[i], &stat) == 0 && stat.state == 'Z')
            return true;
    return false;
}

/* What makes perf a poor choice, though it would run. */
static int check_choice(struct plan *plan, struct error *why)
{
    const struct target *target = &plan->asked.target;
    /* On a busy host, a container's share of the CPU cannot keep up with everyone's snapshots. */
    if (target->kind == TARGET_ALL && proc_in_pid_namespace())
        return fail(why, EINVAL, "perf would also sample every process outside this pid namespace");
    if (has_lost_first_thread(target))
        return fail(why, EINVAL, "perf names nothing in a process whose main thread has ended");
    size_t pages = RING_LEAST_FOR_AUTO / (size_t)getpagesize();
    if (!plan->asked.buffer_size && !plan->rings_most && pmu_ring_pages(pages) < pages) {
        pmu_explain_mmap(RING_LEAST_FOR_AUTO, EPERM, why);
        return -ENOMEM;
    }
    return 0;
}

static int check_perf(struct plan *plan, struct error *why)
{
    const struct target *target = &plan->asked.target;
    /* perf splits the name at commas, and takes it from the mount of the controller. */
    for (const struct target *group = target; group && group->cgroup; group = group->next)
        if (!group->cgroup_perf_event || strchr(group->cgroup_name, ','))
            return fail(why, EINVAL, "perf cannot confine itself to '%s'", group->cgroup);
    int status = plan->wanted ? 0 : check_choice(plan, why);
    /* Newer kernels count a kernel call chain as kernel access, even where it would be empty. */
    if (status == 0)
        status = find_perf(plan, plan->sampled.user_only ? "user-callchains" : "", why);
    /* This perf may be older than the event's spelling, or built without tracepoints. */
    bool usual = starts_with(plan->event, "cycles") || starts_with(plan->event, "cpu-clock");
    if (status == 0 && !usual && !accepts(plan, "-e", plan->event))
        return fail(why, EINVAL, "'%s' does not accept the event '%s'", plan->program_path,
                    plan->event);
    return status;
}

static bool knows_the_event(struct plan *plan)
{
    return plan->sampled.unknown && find_perf(plan, "", NULL) == 0 &&
           accepts(plan, "-e", plan->asked.event);
}

static bool probe(struct plan *plan, struct refusal *refusal)
{
    const struct sampled_event *sampled = &plan->sampled;
    if (!events_probe(plan, refusal) &&
        !(knows_the_event(plan) && events_probe_foreign(plan, refusal)))
        return false;
    struct error why = sampled->whole_target.why;
    if (!sampled->needs_each_thread && check_perf(plan, &why) == 0)
        return true;
    plan_refuse(refusal, sampled->needs_each_thread ? sampled->whole_target.code : "no-perf", &why,
                "record with perf");
    error_fix(&refusal->why, "use --recorder builtin%s%s", why.fix[0] ? ", or: " : "", why.fix);
    return false;
}

static bool examine(struct plan *plan, struct refusal *refusal)
{
    struct error why;
    if (find_perf(plan, "", &why) == 0) {
        fail(&refusal->why, 0, "%s", plan->program_path);
        return true;
    }
    plan_refuse(refusal, "no-perf", &why, "record with perf");
    fail(&refusal->why, ENOENT, "%s (the builtin recorder needs none)", why.text);
    error_fix(&refusal->why, "%s", why.fix);
    return false;
}

/* perf takes a frame-pointer chain or a snapshot, never both. Every runtime has code in which the
 * chain skips a caller. */
static void add_stacks(struct plan *plan, u64 ring)
{
    if (plan->stacks == STACKS_AUTO)
        plan->stacks = STACKS_DWARF;
    words_add(&plan->command, "--call-graph");
    if (plan->stacks == STACKS_FP) {
        words_add(&plan->command, "fp");
        return;
    }
    /* Whole snapshots go down the pipe, used or not, so they are kept smaller than perfrec's. */
    u32 size = FULL_SNAPSHOT * 4;
    while (size > FULL_SNAPSHOT && size * plan->rate / 8 > MIN(ring / 2, RING_LEAST_FOR_AUTO))
        size /= 2;
    size = (u32)MAX(MIN(size, ring / 32), RECORDER_SNAPSHOT_MIN);
    u32 needed = plan_snapshot_size(plan, ring);
    size = MAX(size, needed);
    words_add(&plan->command, "dwarf,%u", size);
    if (size < FULL_SNAPSHOT)
        plan_say(plan, "taking %u bytes of stack a sample, to suit a ring of this size", size);
}

static void add_event(struct plan *plan, const char *event, const char *suffix)
{
    for (const struct target *link = &plan->asked.target; link; link = link->next) {
        words_add(&plan->command, "-e");
        words_add(&plan->command, "%s%s", event, suffix);
        if (link->cgroup) {
            words_add(&plan->command, "-G");
            words_add(&plan->command, "%s", link->cgroup_name);
        }
    }
}

static void add_events(struct plan *plan)
{
    bool user_only = plan->sampled.user_only;
    /* Only samples wake perf, so without those of switches it needs some that waittime will drop.
     */
    add_event(plan, plan->asked.off_cpu && !user_only ? "dummy" : plan->event, "");
    if (plan_wants_waits(plan)) {
        if (!user_only)
            add_event(plan, "context-switches/period=1",
                      plan->stacks == STACKS_FP ? "/" : ",call-graph=dwarf,stack-size=8192/");
        words_add(&plan->command, "--switch-events");
        return;
    }
    plan->samples_more_events = true;
    char *list = xstrdup(plan->more_events ? plan->more_events : "");
    for (char *rest = list, *event; (event = strsep(&rest, ","));)
        if (*event && !(starts_with(plan->event, event) && strchr(":", plan->event[strlen(event)])))
            add_event(plan, event, user_only ? ":u" : "");
    free(list);
}

/* perf fails if a process ends before it has attached, so a second try leaves out the young. */
static bool is_worth_the_risk(const struct plan *plan, pid_t pid)
{
    struct proc_stat stat;
    return pids_has(&plan->asked.target.pids, pid) ||
           (proc_stat(pid, &stat) == 0 &&
            (!plan->failure || proc_start_monotonic_ns(&stat) + SETTLED_NS < monotonic_ns()));
}

static void add_target(struct plan *plan, const struct pids *members)
{
    if (plan->asked.target.kind != TARGET_PIDS) {
        words_add(&plan->command, "-a");
        return;
    }
    struct buf list = {0};
    for (size_t i = 0; i < members->count; i++)
        if (is_worth_the_risk(plan, members->items[i]))
            buf_printf(&list, "%s%d", list.size ? "," : "", members->items[i]);
    words_add(&plan->command, "-p");
    words_add(&plan->command, "%s", buf_cstr(&list));
    buf_free(&list);
    if (!plan_wants_waits(plan))
        note_fact("sampled-by", "thread");
}

static void prepare(struct plan *plan)
{
    struct words *command = &plan->command;
    struct pids members = {0};
    target_members(&plan->asked.target, &members);
    u64 ring = ring_size(plan);
    events_report(plan);
    /* The user's .perfconfig could change the stream, and DEBUGINFOD_URLS stall it. */
    words_split(&plan->environment, "PERF_CONFIG=/dev/null DEBUGINFOD_URLS=");
    words_add(command, "%s", plan->program_path);
    /* Without --no-buffering a mapping reaches idinject after its process may be gone. */
    words_split(command,
                "record -o - -k mono --no-buffering --sample-cpu --proc-map-timeout 5000 -F");
    words_add(command, "%" PRIu64, plan->rate);
    add_stacks(plan, ring);
    /* perf 5.1 and later watch for BPF programs, from a thread that takes a second to stop. */
    if (accepts(plan, "--no-bpf-event", NULL))
        words_add(command, "--no-bpf-event");
    words_add(command, "-m");
    words_add(command, "%" PRIu64, ring / (u64)getpagesize());
    if (plan->sampled.user_only)
        words_add(command, "--user-callchains");
    add_events(plan);
    add_target(plan, &members);
    pids_free(&members);
    /* Our own recorders never wait for their reader, and this does that for perf. */
    struct words *drain = plan_add_stage(plan, "perfdrain");
    if (plan->asked.target.named)
        target_to_options(&plan->asked.target, drain);
    plan_add_waits(plan);
}

const struct recorder recorder_perf = {
    .name = "perf",
    .program = "perf",
    .usual_rate = RECORDER_DEFAULT_RATE,
    .is_foreign = true,
    .misses_threads = true,
    .instead = "perf",
    .advice = "try '--recorder builtin'",
    .fit = fit,
    .probe = probe,
    .prepare = prepare,
    .area = "perf",
    .examine = examine,
};
