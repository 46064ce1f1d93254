#include "record/ptrace/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/kernel.h"
#include "record/pmu/host.h"
#include "record/ptrace/tracer.h"

enum {
    /* Another recording holds a thread for microseconds; a debugger does not let go. */
    ATTACH_TRIES = 20,
    ATTACH_PAUSE_US = 2000,
};

/* No process has pid 0, so any other answer is a filter's. */
static bool ptrace_is_filtered(void)
{
    static const int requests[] = {PTRACE_SEIZE, PTRACE_INTERRUPT, PTRACE_GETREGSET, PTRACE_DETACH};
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (ptrace(requests[i], 0, NULL, NULL) == 0 || errno != ESRCH)
            return true;
    return false;
}

static void try_ptrace(void)
{
    ptrace_is_filtered();
}

static const char *explain_seccomp(struct error *why)
{
    if (!host_has_seccomp_filter()) {
        fail(why, ENOSYS, "this kernel or sandbox does not offer ptrace");
        error_fix(why, "run the target on a Linux kernel of its host, outside the sandbox");
        return "unsupported";
    }
    fail(why, EPERM, "a seccomp filter denies ptrace");
    host_fix_seccomp(why, "ptrace", "SYS_PTRACE");
    return "seccomp";
}

static const char *explain_yama(pid_t pid, int scope, struct error *why)
{
    if (scope >= 3) {
        fail(why, EPERM, "Yama forbids all tracing (kernel.yama.ptrace_scope is %d)", scope);
        error_fix(why, "allow perf events instead: only a reboot lowers this setting");
        return "yama";
    }
    fail(why, EPERM, "Yama forbids tracing pid %d (kernel.yama.ptrace_scope is %d)", pid, scope);
    struct error grant;
    host_fix_capability(&grant, "SYS_PTRACE", "kernel.yama.ptrace_scope=0");
    error_fix(why, "%s%s", scope == 1 ? "launch it with 'collect start -- COMMAND'; or " : "",
              grant.fix);
    return "yama";
}

/* The files of a process that may not be dumped belong to root. */
static bool is_undumpable(pid_t pid, const struct proc_status *status)
{
    char path[64];
    struct stat info;
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    return stat(path, &info) == 0 && info.st_uid != status->euid;
}

/* The rules that CAP_SYS_PTRACE lifts. */
static bool explain_credentials(pid_t pid, const struct proc_status *its, struct error *why)
{
    struct proc_status ours;
    if (proc_status(getpid(), &ours) < 0)
        return false;
    bool other_user = its->euid != ours.euid || its->egid != ours.egid;
    if (other_user && !(host_has_capability(CAP_SETUID) && host_has_capability(CAP_SETGID))) {
        struct error grant;
        fail(why, EPERM, "pid %d belongs to another user (uid %u, gid %u)", pid, its->euid,
             its->egid);
        host_fix_capability(&grant, "SYS_PTRACE", NULL);
        error_fix(why, "record as that user; or %s", grant.fix);
        return true;
    }
    if (its->uid != its->euid || its->gid != its->egid || is_undumpable(pid, its))
        fail(why, EPERM, "pid %d has changed user or made itself undumpable, which bars tracing",
             pid);
    else if (its->cap_permitted & ~ours.cap_permitted)
        fail(why, EPERM, "pid %d has capabilities that this process lacks", pid);
    else
        return false;
    host_fix_capability(why, "SYS_PTRACE", NULL);
    return true;
}

const char *refusal_explain(pid_t pid, int error, struct error *why)
{
    struct proc_status status;
    if (ptrace_is_filtered())
        return explain_seccomp(why);
    if (error == -ESRCH || proc_status(pid, &status) < 0) {
        fail(why, ESRCH, "pid %d has exited", pid);
        error_fix(why, "give the pid of a running process");
        return "no-target";
    }
    if (status.tracer && status.tracer != getpid()) {
        char name[PROC_COMM_SIZE];
        proc_comm(status.tracer, name);
        fail(why, EBUSY, "pid %d is already traced by %s (pid %d)", pid, name, status.tracer);
        error_fix(why, "detach that tracer first: a thread can have only one");
        return "traced";
    }
    if (status.tracer) {
        fail(why, EPERM, "pid %d can be traced, but a request to stop it is refused: %s", pid,
             strerror(-error));
        error_fix(why, "allow every ptrace request in the sandbox's policy, or allow perf events");
        return "denied";
    }
    bool capable = host_has_capability(CAP_SYS_PTRACE);
    int scope = (int)kernel_sysctl("yama/ptrace_scope", 0);
    if (scope < 3 && !capable && explain_credentials(pid, &status, why))
        return "denied";
    if (scope >= (capable ? 3 : 1))
        return explain_yama(pid, scope, why);
    fail(why, EPERM, "the kernel does not let pid %d be traced: %s", pid, strerror(-error));
    error_fix(why, "look for an AppArmor or SELinux denial in the host's log, and record from the "
                   "target's own container");
    return "denied";
}

/* The leader of a live process may be a zombie, which cannot be traced. */
static int attach_any_thread(pid_t pid)
{
    struct pids threads = {0};
    int status = tracer_attach(pid);
    if (status < 0)
        proc_threads(pid, &threads);
    if (threads.count > 1)
        status = tracer_attach(threads.items[threads.count - 1]);
    pids_free(&threads);
    return status;
}

/* A child does it, since the only way to detach without a stop is to exit. */
static int try_attach(pid_t pid)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(-attach_any_thread(pid));
    if (child < 0)
        return -errno;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -EPERM;
}

static int try_patiently(pid_t pid)
{
    int status = try_attach(pid);
    for (int tries = 1; status == -EPERM && tries < ATTACH_TRIES; tries++) {
        usleep(ATTACH_PAUSE_US);
        status = try_attach(pid);
    }
    return status;
}

const char *refusal_probe(const struct target *target, struct error *why)
{
    signal(SIGCHLD, SIG_DFL);
    if (host_seccomp_kills(try_ptrace) || ptrace_is_filtered())
        return explain_seccomp(why);
    struct pids pids = {0};
    target_list(target, &pids);
    bool needs_all = target->kind == TARGET_PIDS;
    const char *code = NULL;
    for (size_t i = 0; i < pids.count; i++) {
        int status = needs_all ? try_patiently(pids.items[i]) : try_attach(pids.items[i]);
        if (status == 0 && !needs_all) {
            code = NULL;
            break;
        }
        if (status < 0 && status != -ESRCH && !code)
            code = refusal_explain(pids.items[i], status, why);
    }
    pids_free(&pids);
    return code;
}
