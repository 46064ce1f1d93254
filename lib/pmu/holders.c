/* Finds who may be holding the hardware counters. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "pmu/explain.h"
#include "pmu/files.h"

#define HOLDERS_NAMED 8

static size_t count_perf_descriptors(const char *pid)
{
    static const char wanted[] = "anon_inode:[perf_event]";
    char *path = xformat("/proc/%s/fd", pid), link[sizeof wanted];
    DIR *dir = opendir(path);
    size_t count = 0;
    free(path);
    if (!dir)
        return 0;
    for (struct dirent *entry; (entry = readdir(dir));) {
        ssize_t length = readlinkat(dirfd(dir), entry->d_name, link, sizeof link);
        count += length == sizeof wanted - 1 && memcmp(link, wanted, length) == 0;
    }
    closedir(dir);
    return count;
}

static size_t add_processes(struct buf *out, pid_t except)
{
    struct pmu_names entries = pmu_read_names("/proc", "");
    size_t found = 0;
    for (size_t i = 0; i < entries.count; i++) {
        u64 pid;
        if (!parse_u64(entries.list[i], &pid) || (pid_t)pid == except || (pid_t)pid == getpid())
            continue;
        size_t descriptors = count_perf_descriptors(entries.list[i]);
        if (!descriptors || ++found > HOLDERS_NAMED)
            continue;
        char *name = pmu_read_line("/proc/%s/comm", entries.list[i]);
        buf_puts(out, out->size ? ", " : "");
        text_clean(out, name ? name : "?");
        buf_printf(out, " (pid %s, %zu event%s)", entries.list[i], descriptors,
                   descriptors == 1 ? "" : "s");
        free(name);
    }
    if (found > HOLDERS_NAMED)
        buf_printf(out, " and %zu more", found - HOLDERS_NAMED);
    pmu_names_free(&entries);
    return found;
}

enum pmu_status pmu_explain_busy(pid_t except, struct error *why)
{
    struct buf holders = {0};
    bool watchdog = pmu_sysctl("nmi_watchdog", 0) == 1;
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
