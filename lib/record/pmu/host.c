#include "record/pmu/host.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "os/procfs.h"
#include "record/pmu/files.h"

bool host_has_capability(int capability)
{
    struct proc_status status;
    return proc_own_status(&status) == 0 && status.cap_effective >> capability & 1;
}

bool host_has_seccomp_filter(void)
{
    struct proc_status status;
    return proc_own_status(&status) == 0 && status.seccomp;
}

bool host_is_virtual(void)
{
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx >> 31;
#else
    struct pmu_names devices = pmu_read_names("/sys/bus/virtio", "devices");
    bool found = devices.count || access("/sys/hypervisor/type", F_OK) == 0;
    pmu_names_free(&devices);
    return found;
#endif
}

enum host_place host_place(void)
{
    if (getenv("KUBERNETES_SERVICE_HOST") || access("/var/run/secrets/kubernetes.io", F_OK) == 0)
        return HOST_POD;
    if (access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
        proc_in_pid_namespace())
        return HOST_CONTAINER;
    return HOST_MACHINE;
}

static void add_each(struct buf *out, const char *list, const char *prefix, const char *between)
{
    for (const char *at = list; *at;) {
        int length = strcspn(at, ",");
        buf_printf(out, "%s%s%.*s", at == list ? "" : between, prefix, length, at);
        at += length + (at[length] == ',');
    }
}

static void add_grant(struct buf *out, const char *capabilities)
{
    enum host_place place = host_place();
    bool root = geteuid() == 0;
    if (proc_in_user_namespace()) {
        buf_puts(out, "record from outside the user namespace, with ");
        add_each(out, capabilities, "CAP_", " and ");
    } else if (place == HOST_POD) {
        buf_printf(out, "give the container securityContext: {%scapabilities: {add: [",
                   root ? "" : "runAsUser: 0, ");
        add_each(out, capabilities, "", ", ");
        buf_puts(out, "]}}");
    } else if (place == HOST_CONTAINER) {
        buf_printf(out, "start the container with: docker run %s", root ? "" : "--user 0 ");
        add_each(out, capabilities, "--cap-add ", " ");
    } else {
        buf_puts(out, root ? "run with " : "run under sudo, or with ");
        add_each(out, capabilities, "CAP_", " and ");
    }
}

void host_fix_capability(struct error *why, const char *capabilities, const char *sysctl)
{
    struct buf fix = {0};
    add_grant(&fix, capabilities);
    if (sysctl)
        buf_printf(&fix, "; or%s: sysctl -w %s", host_place() == HOST_MACHINE ? "" : " on the host",
                   sysctl);
    error_fix(why, "%s", buf_cstr(&fix));
    buf_free(&fix);
}

void host_fix_seccomp(struct error *why, const char *call, const char *capability)
{
    enum host_place place = host_place();
    struct buf grant = {0};
    if (place == HOST_MACHINE) {
        error_fix(why, "allow %s in the filter (for a systemd unit: SystemCallFilter=%s)", call,
                  call);
        return;
    }
    if (capability) {
        buf_puts(&grant, "; with Docker's or containerd's default profile, but not with every "
                         "profile, it is enough to ");
        add_grant(&grant, capability);
    }
    error_fix(why, "allow %s in the profile, or use %s%s", call,
              place == HOST_POD ? "securityContext: {seccompProfile: {type: Unconfined}}"
                                : "docker run --security-opt seccomp=unconfined",
              buf_cstr(&grant));
    buf_free(&grant);
}

bool host_seccomp_kills(void (*call)(void))
{
    int status = 0;
    if (!host_has_seccomp_filter())
        return false;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        call();
        _exit(0);
    }
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS;
}
