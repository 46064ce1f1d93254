#include "record/pmu/explain.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/kernel.h"
#include "os/procfs.h"
#include "record/pmu/host.h"
#include "record/pmu/open.h"
#include "record/pmu/sysfs.h"

#define NO_SYSCTL (-100)

const char *pmu_status_name(enum pmu_status status)
{
    static const char *const names[] = {
        [PMU_OK] = "ok",
        [PMU_UNKNOWN_EVENT] = "unknown-event",
        [PMU_NO_PMU] = "no-pmu",
        [PMU_SECCOMP] = "seccomp",
        [PMU_PARANOID] = "paranoid",
        [PMU_BUSY] = "busy",
        [PMU_MEMLOCK] = "memlock",
        [PMU_DENIED] = "denied",
        [PMU_UNSUPPORTED] = "unsupported",
        [PMU_NO_TRACEFS] = "no-tracefs",
        [PMU_NO_TARGET] = "no-target",
        [PMU_NO_FILES] = "open-files",
        [PMU_NO_SAMPLES] = "no-samples",
        [PMU_FAILED] = "failed",
    };
    return names[status];
}

static bool may_monitor(void)
{
    return !proc_in_user_namespace() &&
           (host_has_capability(CAP_PERFMON) || host_has_capability(CAP_SYS_ADMIN));
}

/* Kernels before 5.8 have no CAP_PERFMON. */
static const char *monitor_capability(void)
{
    return kernel_sysctl("cap_last_cap", CAP_PERFMON) >= CAP_PERFMON ? "PERFMON" : "SYS_ADMIN";
}

static enum pmu_status explain_interception(int error, struct error *why)
{
    bool kernel_has_events = kernel_sysctl("perf_event_paranoid", NO_SYSCTL) != NO_SYSCTL;
    if (host_has_seccomp_filter() && (kernel_has_events || error != ENOSYS)) {
        fail(why, error, "a seccomp filter blocks perf_event_open (%s)", strerror(error));
        host_fix_seccomp(why, "perf_event_open", may_monitor() ? NULL : monitor_capability());
        return PMU_SECCOMP;
    }
    fail(why, error, "this kernel or sandbox has no perf events (%s)", strerror(error));
    error_fix(why, "use a kernel built with CONFIG_PERF_EVENTS, and no sandbox such as gVisor");
    return PMU_NO_PMU;
}

static enum pmu_status blame_paranoid(long level, int needed, const char *forbidden,
                                      const char *capability, struct error *why)
{
    char setting[48];
    if (proc_in_user_namespace())
        fail(why, EACCES,
             "kernel.perf_event_paranoid is %ld, which forbids %s, and capabilities do not count "
             "inside this user namespace",
             level, forbidden);
    else
        fail(why, EACCES, "kernel.perf_event_paranoid is %ld, which forbids %s without CAP_%s",
             level, forbidden, capability);
    snprintf(setting, sizeof setting, "kernel.perf_event_paranoid=%d", needed);
    host_fix_capability(why, capability, setting);
    return PMU_PARANOID;
}

static enum pmu_status blame_security_module(int error, struct error *why)
{
    fail(why, error, "a security module or kernel lockdown refuses the event (%s)",
         strerror(error));
    error_fix(why, "find the denial in the host's audit log or dmesg, and allow perf_event there");
    return PMU_DENIED;
}

static enum pmu_status blame_owner(pid_t pid, struct error *why)
{
    struct proc_status status;
    uid_t owner = proc_status(pid, &status) == 0 ? status.uid : geteuid();
    if (owner != geteuid())
        fail(why, EACCES, "process %d belongs to uid %u, and this is uid %u without CAP_%s", pid,
             owner, geteuid(), monitor_capability());
    else
        fail(why, EACCES, "process %d has another group or more capabilities, or is not dumpable",
             pid);
    host_fix_capability(why, "PERFMON,SYS_PTRACE", NULL);
    return PMU_DENIED;
}

static enum pmu_status explain_refusal(const struct perf_event_attr *attr, pid_t pid, int error,
                                       struct error *why)
{
    struct perf_event_attr modest = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    long level = kernel_sysctl("perf_event_paranoid", 2);
    const char *capability = monitor_capability();
    int needed = pid == -1 ? 0 : attr->exclude_kernel ? 2 : 1;

    if (pmu_try_open(&modest, 0, -1) < 0) {
        /* Levels above 2 are a patch of Debian's and Ubuntu's, which asks for CAP_SYS_ADMIN. */
        if (level > 2 && (proc_in_user_namespace() || !host_has_capability(CAP_SYS_ADMIN)))
            return blame_paranoid(level, may_monitor() ? 2 : needed, "all perf events", "SYS_ADMIN",
                                  why);
        return blame_security_module(error, why);
    }
    if (pid > 0 && pmu_try_open(&modest, pid, -1) == -EACCES)
        return blame_owner(pid, why);
    if (may_monitor())
        return blame_security_module(error, why);
    if (level > needed)
        return blame_paranoid(level, needed,
                              pid == -1 ? "events on whole CPUs and cgroups" : "kernel-side events",
                              capability, why);
    if (level > -1 && attr->type == PERF_TYPE_TRACEPOINT)
        return blame_paranoid(level, -1, "raw tracepoint data", capability, why);
    fail(why, error, "this event needs CAP_%s", capability);
    host_fix_capability(why, capability, NULL);
    return PMU_PARANOID;
}

static bool lacks_counters(const struct perf_event_attr *attr)
{
    if (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE &&
        attr->type != PERF_TYPE_RAW)
        return false;
    struct perf_event_attr cycles = pmu_modest_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    struct pmu_devices devices;
    pmu_devices_read(NULL, &devices);
    bool listed = devices.cores > 0;
    pmu_devices_free(&devices);
    return !listed && pmu_try_open(&cycles, 0, -1) < 0;
}

static enum pmu_status blame_no_counters(struct error *why)
{
    if (host_is_virtual()) {
        fail(why, ENOENT, "this virtual machine has no PMU, so no hardware counters");
        error_fix(why, "use cpu-clock, or have the hypervisor expose the PMU (a bare-metal "
                       "instance, or qemu's -cpu host)");
    } else {
        fail(why, ENOENT, "the kernel found no PMU, so there are no hardware counters");
        error_fix(why, "use cpu-clock; dmesg says why the PMU's driver did not start");
    }
    return PMU_NO_PMU;
}

/* Takes one setting away at a time, to find the one that the kernel dislikes. */
static enum pmu_status explain_settings(const struct perf_event_attr *attr, pid_t pid, int cpu,
                                        int error, struct error *why)
{
    long fastest = kernel_sysctl("perf_event_max_sample_rate", 0);
    struct perf_event_attr less = *attr;
    if (attr->freq && fastest > 0 && attr->sample_freq > (u64)fastest) {
        fail(why, error, "%llu Hz is above kernel.perf_event_max_sample_rate", attr->sample_freq);
        error_fix(why, "use --rate %ld or less", fastest);
        return PMU_UNSUPPORTED;
    }
    less.precise_ip = 0;
    if (attr->precise_ip && pmu_try_open(&less, pid, cpu) == 0) {
        fail(why, error, "the PMU cannot sample this event so precisely");
        error_fix(why, "use fewer 'p' modifiers");
        return PMU_UNSUPPORTED;
    }
    less.exclude_user = less.exclude_kernel = less.exclude_hv = less.exclude_idle = 0;
    less.exclude_guest = less.exclude_host = 0;
    if (pmu_try_open(&less, pid, cpu) == 0) {
        fail(why, error, "the PMU cannot count user space, kernel or guests apart");
        error_fix(why, "leave out the event's modifiers");
        return PMU_UNSUPPORTED;
    }
    less = pmu_modest_attr(attr->type, attr->config);
    less.config1 = attr->config1;
    less.config2 = attr->config2;
    less.exclude_kernel = less.exclude_hv = attr->exclude_kernel;
    if (attr->sample_period && pmu_try_open(&less, pid, cpu) == 0) {
        fail(why, error, "the event counts, but cannot sample as asked (%s)", strerror(error));
        error_fix(why, "sample cpu-clock, and count this event with --count or pmustat");
        return PMU_UNSUPPORTED;
    }
    fail(why, error, "this processor or kernel does not support the event (%s)", strerror(error));
    error_fix(why, "'pmuprobe list' shows the events that work here");
    return PMU_UNSUPPORTED;
}

static unsigned long long soft_limit(int resource)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

enum pmu_status pmu_explain_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int error,
                                 struct error *why)
{
    int intercepted = pmu_open_intercepted();
    error = abs(error);
    if (intercepted)
        return explain_interception(intercepted, why);
    switch (error) {
    case EACCES:
    case EPERM:
        return explain_refusal(attr, pid, error, why);
    case EBUSY:
    case ENOSPC:
        return pmu_explain_busy(0, why);
    case ESRCH:
        fail(why, error, "process %d is gone", pid);
        return PMU_NO_TARGET;
    case EMFILE:
    case ENFILE:
        fail(why, error, "each event needs a descriptor, and the limit of %llu is reached",
             soft_limit(RLIMIT_NOFILE));
        error_fix(why, "raise it with 'ulimit -n', or docker run --ulimit nofile=65536");
        return PMU_NO_FILES;
    case ENOENT:
    case ENODEV:
    case ENXIO:
    case EINVAL:
    case EOPNOTSUPP:
        return lacks_counters(attr) ? blame_no_counters(why)
                                    : explain_settings(attr, pid, cpu, error, why);
    default:
        fail(why, error, "perf_event_open failed: %s", strerror(error));
        return PMU_FAILED;
    }
}

enum pmu_status pmu_explain_mmap(size_t size, int error, struct error *why)
{
    error = abs(error);
    if (error != EPERM) {
        fail(why, error, "cannot map a ring of %zu KiB: %s", size / 1024, strerror(error));
        return PMU_FAILED;
    }
    fail(why, error,
         "a ring of %zu KiB is over the mlock limit: this user's rings may take %ld KiB a CPU "
         "(kernel.perf_event_mlock_kb), and this process %llu KiB more (ulimit -l)",
         size / 1024, kernel_sysctl("perf_event_mlock_kb", 0), soft_limit(RLIMIT_MEMLOCK) / 1024);
    if (host_place() == HOST_POD)
        host_fix_capability(why, "IPC_LOCK", "kernel.perf_event_mlock_kb=8192");
    else
        error_fix(why, "end this user's other recordings, or raise the memlock limit: %s",
                  host_place() == HOST_CONTAINER ? "docker run --ulimit memlock=67108864"
                                                 : "ulimit -l 65536");
    return PMU_MEMLOCK;
}
