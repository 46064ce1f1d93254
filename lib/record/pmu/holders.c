/* Finds who may be holding the hardware counters. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "os/kernel.h"
#include "os/procfs.h"
#include "record/pmu/explain.h"

#define HOLDERS_NAMED 8

static size_t add_processes(struct buf *out, pid_t except)
{
    struct pids all = {0};
    size_t found = 0;
    proc_all(&all);
    for (size_t i = 0; i < all.count; i++) {
        pid_t pid = all.items[i];
        if (pid == except || pid == getpid())
            continue;
        size_t descriptors = proc_count_descriptors(pid, "anon_inode:[perf_event]");
        if (!descriptors || ++found > HOLDERS_NAMED)
            continue;
        char name[PROC_COMM_SIZE];
        buf_puts(out, out->size ? ", " : "");
        text_clean(out, proc_comm(pid, name) == 0 ? name : "?");
        buf_printf(out, " (pid %d, %zu event%s)", pid, descriptors, descriptors == 1 ? "" : "s");
    }
    if (found > HOLDERS_NAMED)
        buf_printf(out, " and %zu more", found - HOLDERS_NAMED);
    pids_free(&all);
    return found;
}

enum pmu_status pmu_explain_busy(pid_t except, struct error *why)
{
    struct buf holders = {0};
    bool watchdog = kernel_sysctl("nmi_watchdog", 0) == 1;
    if (watchdog)
        buf_puts(&holders, "the NMI watchdog");
    size_t processes = add_processes(&holders, except);
    fail(why, EBUSY, "the hardware counters are busy; %s%s%s",
         holders.size ? "perf events are held by " : "no holder is in sight", buf_cstr(&holders),
         processes ? "" : " (one may be another user's, or outside this container or VM)");
    error_fix(why, "stop the holder%s, or use cpu-clock, which needs no counter",
              watchdog ? " (sysctl -w kernel.nmi_watchdog=0 frees one counter)" : "");
    buf_free(&holders);
    return PMU_BUSY;
}
