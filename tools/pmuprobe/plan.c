/* `pmuprobe plan`: all that a script must know before it records, from one process. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "pmuprobe.h"
#include "record/pmu/access.h"

static void print_line(const char *key, const char *value, enum pmu_status status,
                       const struct error *why)
{
    const char *cells[] = {key, value, pmu_status_name(status), why ? why->text : "",
                           why ? why->fix : ""};
    pmuprobe_print_cells(cells, COUNT_OF(cells));
}

static bool plan_target(const struct target *target)
{
    struct error why;
    enum pmu_status status = target->kind == TARGET_PIDS ? PMU_OK : pmu_try_whole_cpu(&why);
    if (status != PMU_OK)
        print_line("per-process", "-", status, &why);
    for (size_t i = 0; i < target->pids.count; i++) {
        char number[16];
        bool as_owner;
        status = pmu_try_process(target->pids.items[i], &as_owner, &why);
        if (status == PMU_OK)
            continue;
        snprintf(number, sizeof number, "%d", target->pids.items[i]);
        print_line(as_owner ? "as-owner" : "refused", number, status, &why);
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
