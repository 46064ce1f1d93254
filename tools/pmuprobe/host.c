/* `pmuprobe host`: what this process may measure, as lines of AREA, STATUS, TEXT and FIX. */
#include "record/pmu/host.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "os/kernel.h"
#include "os/procfs.h"
#include "pmuprobe.h"
#include "record/pmu/access.h"

static void print_finding(const char *area, const char *status, const char *text, const char *fix)
{
    pmuprobe_print_cells((const char *[]){area, status, text, fix}, 4);
}

static bool print_status(const char *area, enum pmu_status status, const struct error *why,
                         const char *success)
{
    bool ok = status == PMU_OK;
    print_finding(area, pmu_status_name(status), ok ? success : why->text, ok ? "" : why->fix);
    return ok;
}

static void describe_system(void)
{
    static const char *const places[] = {
        [HOST_MACHINE] = "", [HOST_CONTAINER] = ", in a container", [HOST_POD] = ", in a pod"};
    struct utsname system;
    uname(&system);
    char *text = xformat("Linux %s %s%s, uid %u%s%s%s", system.release, system.machine,
                         host_is_virtual() ? " (virtual)" : "", geteuid(), places[host_place()],
                         proc_in_user_namespace() ? ", in a user namespace" : "",
                         host_has_seccomp_filter() ? ", under a seccomp filter" : "");
    print_finding("system", "ok", text, "");
    free(text);
}

static bool check_sampling(void)
{
    struct pmu_probe probe;
    pmu_probe(NULL, "cpu-clock", PMU_PROVE_SAMPLES, &probe);
    pmu_event_free(&probe.event);
    if (!print_status("events", probe.status, &probe.why, "cpu-clock samples"))
        return false;
    print_status("kernel-time", probe.user_only ? PMU_PARANOID : PMU_OK, &probe.why,
                 "time in the kernel is sampled too");
    return true;
}

static void check_counters(void)
{
    struct pmu_probe probe;
    pmu_probe(NULL, "cycles", PMU_PROVE_SAMPLES, &probe);
    pmu_event_free(&probe.event);
    print_status("counters", probe.status, &probe.why, "cycles samples");
}

static void check_target(const struct target *target)
{
    struct error why;
    enum pmu_status status = PMU_OK;
    bool as_owner;
    if (target->kind != TARGET_PIDS) {
        print_status("whole-cpus", pmu_try_whole_cpu(&why), &why,
                     "every process and cgroup can be sampled");
        return;
    }
    for (size_t i = 0; status == PMU_OK && i < target->pids.count; i++) {
        status = pmu_try_process(target->pids.items[i], &as_owner, &why);
        status = as_owner ? PMU_OK : status;
    }
    print_status("target", status, &why, "it can be sampled");
}

static void check_ring(u64 size)
{
    size_t wanted = MAX(size / sysconf(_SC_PAGESIZE), 1);
    struct error why;
    if (pmu_ring_pages(wanted) < wanted)
        print_status("buffers", pmu_explain_mmap(size, EPERM, &why), &why, "");
}

static void check_kernel_symbols(void)
{
    enum kernel_addresses addresses = kernel_addresses();
    long level = kernel_sysctl("kptr_restrict", 0);
    bool may_see = host_has_capability(CAP_SYSLOG) && !proc_in_user_namespace();
    struct error why;
    if (addresses == KERNEL_ADDRESSES_SHOWN) {
        print_finding("kernel-symbols", "ok", "/proc/kallsyms shows addresses", "");
        return;
    }
    if (addresses == KERNEL_ADDRESSES_MISSING) {
        fail(&why, ENOENT, "/proc/kallsyms is missing or masked, so kernel frames have no names");
        error_fix(&why, "record from the host, on a kernel built with CONFIG_KALLSYMS");
    } else if (level > 1) {
        fail(&why, EACCES, "kernel.kptr_restrict is %ld, which hides kernel symbols from all",
             level);
        error_fix(&why, "on the host: sysctl -w kernel.kptr_restrict=1%s",
                  may_see ? "" : ", and run with CAP_SYSLOG");
    } else {
        fail(&why, EACCES, "kernel frames have no names without CAP_SYSLOG");
        host_fix_capability(&why, "SYSLOG",
                            level ? "kernel.kptr_restrict=0 kernel.perf_event_paranoid=1"
                                  : "kernel.perf_event_paranoid=1");
    }
    print_finding("kernel-symbols", "kernel-symbols", why.text, why.fix);
}

int pmuprobe_host(const struct pmuprobe_options *options)
{
    describe_system();
    /* Where nothing samples, the other questions would all get that same answer. */
    bool samples = check_sampling();
    if (samples) {
        check_counters();
        check_target(&options->target);
        check_ring(options->ring_size);
    }
    check_kernel_symbols();
    return !samples;
}
