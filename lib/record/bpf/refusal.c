#include "record/bpf/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/procfs.h"
#include "record/pmu/host.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* The kernel answers an unknown command with EINVAL, or with EPERM if we lack the capability. */
static void call_with_bad_command(void)
{
    syscall(SYS_bpf, -1, NULL, 0);
}

static bool has_capabilities(void)
{
    return !proc_in_user_namespace() &&
           (host_has_capability(CAP_SYS_ADMIN) ||
            (host_has_capability(CAP_BPF) && host_has_capability(CAP_PERFMON)));
}

static const char *too_old(struct error *why)
{
    error_fix(why, "it takes Linux 5.9 or later, built with CONFIG_DEBUG_INFO_BTF");
    return "unsupported";
}

const char *bpf_foresee_refusal(struct error *why)
{
    if (!has_capabilities()) {
        fail(why, EPERM,
             "tracing with BPF takes CAP_BPF and CAP_PERFMON, which this process lacks");
        host_fix_capability(why, "BPF,PERFMON", NULL);
        return "denied";
    }
    bool fatal = host_seccomp_kills(call_with_bad_command);
    if (!fatal)
        call_with_bad_command();
    int answer = fatal ? EPERM : errno;
    if (answer != EINVAL && host_has_seccomp_filter()) {
        fail(why, EPERM, "the seccomp filter blocks the bpf system call");
        host_fix_seccomp(why, "bpf", NULL);
        return "seccomp";
    }
    if (answer == ENOSYS) {
        fail(why, ENOSYS, "this kernel is built without BPF");
        return too_old(why);
    }
    return NULL;
}

const char *offcpurec_foresee_refusal(struct error *why)
{
    const char *code = bpf_foresee_refusal(why);
    if (code)
        return code;
    if (access("/sys/kernel", F_OK) < 0) {
        fail(why, ENOENT, "the kernel's types are in " KERNEL_BTF ", and /sys is not mounted");
        error_fix(why, "mount -t sysfs sysfs /sys");
        return "no-btf";
    }
    if (access(KERNEL_BTF, R_OK) < 0) {
        fail_errno(why, "cannot read the kernel's types in " KERNEL_BTF);
        too_old(why);
        return "no-btf";
    }
    return NULL;
}

const char *offcpurec_explain_refusal(int error, struct error *why)
{
    if (error == EPERM) {
        fail(why, error,
             "the kernel refused the BPF program though the capabilities are there: a security "
             "module or lockdown forbids it, or, before Linux 5.11, the mlock limit");
        error_fix(why, "look for a denial in dmesg, or raise the limit with 'ulimit -l unlimited'");
        return "denied";
    }
    fail(why, error, "this kernel cannot run the BPF program: %s", strerror(error));
    error_fix(why, "it takes Linux 5.9 or later; PERFPIPE_BPF_LOG=1 shows the loader's messages");
    return "unsupported";
}
