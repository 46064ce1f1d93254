#include "record/ptrace/tracer.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/identity.h"

int tracer_begin(void)
{
    /* A suspended tracer would leave its threads stopped. */
    signal(SIGTSTP, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

void tracer_acknowledge(int fd)
{
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) < 0 && errno == EINTR)
        continue;
}

static bool is_safe(const struct tracer_request *request)
{
    return !request->is_safe || request->is_safe(request->context);
}

static int try_stop(const struct tracer_request *request, bool interrupts)
{
    if (!*request->attached) {
        if (!is_safe(request))
            return -EAGAIN;
        if (ptrace(PTRACE_SEIZE, request->tid, NULL, NULL) < 0)
            return -errno;
        *request->attached = true;
    }
    if (!interrupts)
        return 0;
    if (!is_safe(request))
        return -EAGAIN;
    return ptrace(PTRACE_INTERRUPT, request->tid, NULL, NULL) < 0 ? -errno : 0;
}

static int try_as_either_user(const struct tracer_request *request, bool interrupts)
{
    bool *as_user = request->as_user;
    int status = *as_user && !*request->attached ? -EPERM : try_stop(request, interrupts);
    if (status != -EPERM || *request->attached)
        return status;
    struct identity own;
    if (identity_assume(request->tid, IDENTITY_WHOLE, &own) > 0) {
        status = try_stop(request, interrupts);
        identity_restore(&own);
    } else if (*as_user) {
        *as_user = false;
        return try_stop(request, interrupts);
    }
    *as_user = status != -EPERM;
    return status;
}

int tracer_attach(pid_t tid)
{
    bool as_user = false, attached = false;
    struct tracer_request request = {.tid = tid, .as_user = &as_user, .attached = &attached};
    return try_as_either_user(&request, false);
}

int tracer_stop(const struct tracer_request *request)
{
    return try_as_either_user(request, true);
}

/* Linux's waitid gives the event above the signal. gVisor's gives the event alone, or 0. */
static void classify(struct tracer_stop *stop, int status)
{
    bool is_event = status >> 8 == PTRACE_EVENT_STOP || status == PTRACE_EVENT_STOP;
    siginfo_t info = {.si_signo = status & 0x7f};
    if (!info.si_signo)
        ptrace(PTRACE_GETSIGINFO, stop->tid, NULL, &info);
    stop->asked = is_event && info.si_signo == SIGTRAP;
    stop->job_stop = is_event && !stop->asked;
    stop->signal = is_event ? 0 : info.si_signo;
}

bool tracer_next(struct tracer_stop *stop)
{
    /* WNOWAIT leaves a signal with its thread, so it is delivered even if we are killed now. */
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) < 0 ||
        !info.si_pid)
        return false;
    *stop = (struct tracer_stop){.tid = info.si_pid};
    if (info.si_code != CLD_TRAPPED) {
        /* Its own parent hears of its end only after we have. */
        waitpid(stop->tid, NULL, WNOHANG | WUNTRACED | __WALL);
        return true;
    }
    classify(stop, info.si_status);
    stop->readable = machine_read(stop->tid, &stop->state);
    return true;
}

void tracer_release(const struct tracer_stop *stop, bool maybe_in_call)
{
    if (maybe_in_call && stop->readable && stop->state.sees_eintr && !stop->job_stop)
        machine_restart_call(stop->tid, &stop->state, stop->signal);
    ptrace(PTRACE_DETACH, stop->tid, NULL, (long)stop->signal);
}
