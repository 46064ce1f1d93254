/* `pmuprobe plan`: all that a script must know before it records, from one process. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "pmu/open.h"
#include "pmuprobe.h"
#include "procfs/identity.h"

static void print_line(const char *key, const char *value, enum pmu_status status,
                       const struct error *why)
{
    const char *cells[] = {value, pmu_status_name(status), why ? why->text : "",
                           why ? why->fix : ""};
    struct buf line = {0};
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        buf_puts(&line, "\t");
        text_clean(&line, cells[i]);
    }
    printf("%s%s\n", key, buf_cstr(&line));
    buf_free(&line);
}

static bool opens_as_owner(const struct perf_event_attr *attr, pid_t pid)
{
    struct identity own;
    if (identity_assume(pid, IDENTITY_WHOLE, &own) <= 0)
        return false;
    bool opens = pmu_try_open(attr, pid, -1) == 0;
    identity_restore(&own);
    return opens;
}

/* Permission does not depend on the event, so the cheapest one asks. */
static bool plan_target(const struct target *target)
{
    struct perf_event_attr attr = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    struct error why;
    if (target->kind != TARGET_PIDS) {
        int cpu = MAX(sched_getcpu(), 0), error = pmu_try_open(&attr, -1, cpu);
        if (error)
            print_line("per-process", "-", pmu_explain_open(&attr, -1, cpu, error, &why), &why);
        return true;
    }
    for (size_t i = 0; i < target->pids.count; i++) {
        char number[16];
        pid_t pid = target->pids.items[i];
        int error = pmu_try_open(&attr, pid, -1);
        if (error != -EACCES && error != -EPERM)
            continue;
        bool as_owner = opens_as_owner(&attr, pid);
        snprintf(number, sizeof number, "%d", pid);
        print_line(as_owner ? "as-owner" : "refused", number,
                   pmu_explain_open(&attr, pid, -1, error, &why), &why);
        if (!as_owner)
            return false;
    }
    return true;
}

static bool plan_ring(u64 size)
{
    size_t wanted = MAX(size / sysconf(_SC_PAGESIZE), 1), pages = pmu_ring_pages(wanted);
    char number[24];
    struct error why;
    if (pages == wanted)
        return true;
    snprintf(number, sizeof number, "%zu", pages);
    print_line(pages ? "ring-pages" : "refused", number, pmu_explain_mmap(size, EPERM, &why), &why);
    return pages > 0;
}

int pmuprobe_plan(const struct pmuprobe_options *options)
{
    for (size_t i = 0; i < options->name_count; i++) {
        struct pmu_probe probe;
        if (pmu_probe(NULL, options->names[i], PMU_PROVE_CAN_SAMPLE, &probe) != PMU_OK) {
            print_line("passed", options->names[i], probe.status, &probe.why);
            pmu_event_free(&probe.event);
            continue;
        }
        print_line(probe.event.hardware ? "hardware" : "software", probe.event.encoding, PMU_OK,
                   NULL);
        if (probe.event.parts[0].attr.exclude_kernel)
            print_line("user-only", "-", probe.user_only ? PMU_PARANOID : PMU_OK, &probe.why);
        pmu_event_free(&probe.event);
        return plan_target(&options->target) && plan_ring(options->ring_size) ? 0 : 1;
    }
    return 1;
}
