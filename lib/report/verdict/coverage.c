/* The problems that the kernel's accounts show: CPU time that no sample stands for, a recording
 * with no samples, and a CPU quota. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "report/verdict/verdict.h"

enum {
    COVERED_PERCENT_LEAST = 90,
    COVERED_PERCENT_LEAST_IF_KNOWN = 95,
    WORTH_SAYING_PERCENT = 2, /* of the CPU time */
    IDLE_PERCENT = 2,         /* of one core */
    THROTTLED_PERCENT_LEAST = 1,
    PROCESSES_SHOWN = 3,
    MANY_THREADS = 32,
    SWITCH_NS_MOST = 5000, /* about half of this is usual in a virtual machine */
};

/* The accounts of children are kept in hundredths of a second. */
#define ACCOUNTS_ERROR (20 * NS_PER_MS)
#define LEFT_OUT_LEAST (100 * NS_PER_MS)
#define STANDARD_DEVIATIONS 2.5

/* Where the time that no sample stands for went. */
struct breakdown {
    const struct verdict *verdict;
    u64 left; /* not yet explained */
    struct buf text;
    u64 largest;
    const char *fix; /* of the largest part */
};

static double seconds(u64 ns)
{
    return (double)ns / NS_PER_SECOND;
}

static u64 missing_ns(const struct noted_accounts *accounts)
{
    return accounts->cpu_ns - MIN(accounts->sampled_ns, accounts->cpu_ns);
}

/* What a recorder knows that it left out is no matter of chance. */
static bool is_known_gap(const struct noted_accounts *accounts)
{
    u64 left_out = 0;
    for (size_t i = 0; i < accounts->unsampled.count; i++)
        left_out += accounts->unsampled.items[i].ns;
    return MIN(left_out, missing_ns(accounts)) > LEFT_OUT_LEAST;
}

/* A count of samples varies by about its square root. */
static bool is_beyond_chance(const struct noted_accounts *accounts)
{
    double period = accounts->samples ? (double)accounts->sampled_ns / (double)accounts->samples
                                      : (double)noted_period(accounts);
    double chance = STANDARD_DEVIATIONS * sqrt((double)accounts->cpu_ns * period);
    return (double)missing_ns(accounts) > fmax(chance, ACCOUNTS_ERROR);
}

static void add_part(struct breakdown *parts, u64 ns, const char *about, const char *what,
                     const char *fix)
{
    ns = MIN(ns, parts->left);
    parts->left -= ns;
    if (!ns || ns < parts->verdict->accounts.cpu_ns / 100 * WORTH_SAYING_PERCENT)
        return;
    buf_printf(&parts->text, "%s%s%.2f s %s", parts->text.size ? "; " : "", about, seconds(ns),
               what);
    if (ns > parts->largest) {
        parts->largest = ns;
        parts->fix = fix;
    }
}

static void blame_recorder(struct breakdown *parts)
{
    const struct verdict *verdict = parts->verdict;
    const struct noted_accounts *accounts = &verdict->accounts;
    for (size_t i = 0; i < accounts->unsampled.count; i++) {
        char *what = xformat("was in %s", accounts->unsampled.items[i].text);
        add_part(parts, accounts->unsampled.items[i].ns, "", what,
                 "record with --recorder builtin and CAP_PERFMON; 'collect doctor' says how");
        free(what);
    }
    /* Context switches are lost along with samples, and stand for no time. */
    u64 lost = MIN(verdict->lost, parts->left / noted_period(accounts) + 1);
    add_part(parts, lost * noted_period(accounts), "about ", "was in samples that were lost",
             "lower --rate, or raise --buffer-size");
}

static void blame_side(struct breakdown *parts)
{
    const struct noted_accounts *accounts = &parts->verdict->accounts;
    const char *recorder = verdict_recorder(parts->verdict);
    /* ptrace charges the kernel's time to the caller. */
    if (recorder && strcmp(recorder, "ptrace") == 0)
        return;
    if (accounts->event->attr.exclude_kernel)
        add_part(parts, accounts->system_ns, "", "was spent in the kernel, which was not sampled",
                 "record with CAP_PERFMON, and an event without ':u'");
    if (accounts->event->attr.exclude_user)
        add_part(parts, accounts->cpu_ns - accounts->system_ns, "",
                 "was spent in user space, which was not sampled", "record an event without ':k'");
}

static void blame_processes(struct breakdown *parts)
{
    const struct noted_accounts *accounts = &parts->verdict->accounts;
    struct buf what = {0};
    u64 ns = 0;
    size_t count = 0;
    buf_puts(&what, "was in processes that have no sample (");
    for (size_t i = 0; i < accounts->processes.count; i++) {
        const struct noted_time *process = &accounts->processes.items[i];
        if (map_find(&accounts->sampled_by_pid, (u64)process->pid))
            continue;
        ns += process->ns;
        if (count++ < PROCESSES_SHOWN)
            buf_printf(&what, "%s%s, pid %d", count > 1 ? "; " : "", process->text, process->pid);
    }
    buf_puts(&what, count > PROCESSES_SHOWN ? "; and more)" : ")");
    /* With no sample at all, that would say nothing. */
    if (accounts->samples)
        add_part(parts, ns, "", buf_cstr(&what),
                 "record with --recorder builtin, as a user who may sample them; 'collect doctor "
                 "--pid PID' says what is in the way");
    buf_free(&what);
}

/* An event that follows a thread loses its last, unfinished period on each CPU. */
static void blame_threads(struct breakdown *parts)
{
    const struct verdict *verdict = parts->verdict;
    u64 threads = verdict->accounts.threads + verdict->begun_threads;
    if (!verdict_samples_by_thread(verdict) || threads < MANY_THREADS)
        return;
    char *what = xformat("was in %" PRIu64 " threads that are each first sampled after a whole "
                         "period on a CPU, so that brief work is missed",
                         threads);
    add_part(parts, threads * noted_period(&verdict->accounts), "up to ", what,
             "record with --recorder builtin and CAP_PERFMON, or with --cgroup or --container, "
             "which sample by processor; or raise --rate");
    free(what);
}

/* Nor does it run while the thread is switched in or out. */
static void blame_switches(struct breakdown *parts)
{
    u64 switches = parts->verdict->accounts.switches;
    if (!verdict_samples_by_thread(parts->verdict))
        return;
    char *what =
        xformat("was in %" PRIu64 " context switches, which events that follow threads do not see",
                switches);
    add_part(parts, MIN(switches, UINT32_MAX) * SWITCH_NS_MOST, "up to ", what,
             "record with --recorder builtin and CAP_PERFMON, or with --cgroup or --container, "
             "which sample by processor");
    free(what);
}

static void blame_kernel(struct breakdown *parts)
{
    if (verdict_has_problem(parts->verdict, "busy"))
        add_part(parts, parts->left, "up to ", "passed while others held the hardware counters",
                 "record with --event cpu-clock");
    /* A throttled event rests until the next tick, which is at most 10 ms away. */
    add_part(parts, parts->verdict->throttled_busy * 10 * NS_PER_MS, "up to ",
             "passed while the kernel throttled sampling",
             "lower --rate, or raise kernel.perf_event_max_sample_rate on the host");
}

/* The recorder's stream ends before the window does. */
static void blame_early_end(struct breakdown *parts)
{
    static const char *const codes[] = {"stage-failed", "truncated", "max-size", "disk-full"};
    const struct verdict *verdict = parts->verdict;
    const struct stretch *window = &verdict->accounts.window;
    u64 last = MIN(MAX(verdict->last_time, window->begin), window->end);
    double share = (double)(window->end - last) / (double)MAX(window->end - window->begin, 1);
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (verdict_has_problem(verdict, codes[i])) {
            add_part(parts, (u64)(share * (double)verdict->accounts.cpu_ns), "about ",
                     "came after the recording was cut short", "record again");
            return;
        }
    }
}

static void explain_coverage(struct verdict *verdict, double covered)
{
    const struct noted_accounts *accounts = &verdict->accounts;
    struct breakdown parts = {.verdict = verdict, .left = missing_ns(accounts)};
    blame_recorder(&parts);
    blame_side(&parts);
    blame_processes(&parts);
    blame_early_end(&parts);
    blame_kernel(&parts);
    blame_switches(&parts);
    blame_threads(&parts);
    add_part(&parts, parts.left, "", "is missing for an unknown cause",
             "record again with another --recorder; 'collect doctor' shows what works here");
    char *cause =
        xformat("the samples stand for only %.1f%% of the target's %.2f s of CPU time: %s",
                floor(covered * 10) / 10, seconds(accounts->cpu_ns), buf_cstr(&parts.text));
    verdict_add_problem(verdict, "coverage", cause, parts.fix ? parts.fix : "");
    free(cause);
    buf_free(&parts.text);
}

static void explain_quota(struct verdict *verdict)
{
    const struct noted_quota *quota = &verdict->accounts.quota;
    double percent = 100 * (double)quota->throttled_periods / (double)MAX(quota->periods, 1);
    if (percent < THROTTLED_PERCENT_LEAST)
        return;
    char *cause = xformat("the target was throttled by its CPU quota of %g core%s in %.0f%% of "
                          "periods, and waited %.2f s for it (cgroup %s)",
                          (double)quota->millicores / 1000, quota->millicores == 1000 ? "" : "s",
                          percent, seconds(quota->throttled_ns), quota->cgroup);
    verdict_add_problem(verdict, "cpu-quota", cause,
                        "raise the CPU limit (resources.limits.cpu, docker --cpus, or systemd's "
                        "CPUQuota), or run fewer busy threads");
    free(cause);
}

static void add_silence(struct verdict *verdict, char *why, const char *fix)
{
    char *cause = xformat("there are no samples: %s", why);
    verdict_add_problem(verdict, "no-samples", cause, fix);
    free(cause);
    free(why);
}

void verdict_explain_silence(struct verdict *verdict)
{
    static const char wait_for_work[] =
        "record for longer while the target is busy, or use --thread-time to see where it waits";
    const struct noted_accounts *accounts = &verdict->accounts;
    u64 length = accounts->window.end - accounts->window.begin;
    double used = seconds(accounts->cpu_ns);
    if (verdict_has_problem(verdict, "busy"))
        add_silence(verdict, xstrdup("the event never ran"), "record with --event cpu-clock");
    else if (verdict->lost)
        add_silence(verdict, xstrdup("all of them were lost"),
                    "raise --buffer-size, or record with --stacks fp");
    else if (verdict_fact(verdict, "locks"))
        add_silence(verdict, xstrdup("no thread was seen to wait for a lock"),
                    "record while the target is slow, or use --off-cpu to see every wait");
    else if (!accounts->known)
        add_silence(verdict, xstrdup("the target may have ended at once; its CPU time is unknown"),
                    wait_for_work);
    else if (accounts->event && (is_known_gap(accounts) || is_beyond_chance(accounts)))
        add_silence(verdict,
                    xformat("none was taken, though the target used %.2f s of CPU time", used),
                    "record again with another --recorder; 'collect doctor' shows what works here");
    else if (accounts->cpu_ns <= length / 100 * IDLE_PERCENT)
        add_silence(verdict,
                    xformat("the target was idle, with %.3f s of CPU time in %.1f s", used,
                            seconds(length)),
                    wait_for_work);
    else if (accounts->event)
        add_silence(verdict,
                    xformat("the target used %.3f s of CPU time, too little for this rate", used),
                    "record for longer, or raise --rate");
    else
        add_silence(verdict,
                    xformat("the event was not seen in the target's %.2f s of CPU time", used),
                    "record for longer, or record CPU time");
}

void verdict_check_accounts(struct verdict *verdict)
{
    double covered = noted_covered_percent(&verdict->accounts);
    if (is_known_gap(&verdict->accounts)
            ? covered < COVERED_PERCENT_LEAST_IF_KNOWN
            : covered < COVERED_PERCENT_LEAST && is_beyond_chance(&verdict->accounts))
        explain_coverage(verdict, covered);
    explain_quota(verdict);
}
