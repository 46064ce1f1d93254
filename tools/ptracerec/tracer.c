#include "tracer.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "procfs/identity.h"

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

static int seize(pid_t tid)
{
    return ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0 ? -errno : 0;
}

int tracer_attach(pid_t tid, bool *as_user)
{
    int status = *as_user ? -EPERM : seize(tid);
    if (status != -EPERM)
        return status;
    struct identity own;
    if (identity_assume(tid, IDENTITY_WHOLE, &own) > 0) {
        status = seize(tid);
        identity_restore(&own);
    } else if (*as_user) {
        *as_user = false;
        return seize(tid);
    }
    *as_user = status == 0;
    return status;
}

int tracer_stop(pid_t tid, bool *as_user)
{
    int status = tracer_attach(tid, as_user);
    if (status == 0 && ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) < 0)
        return -errno;
    return status;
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
    int signal = info.si_status & 0xff;
    if (info.si_status >> 8 == PTRACE_EVENT_STOP)
        stop->job_stop = signal != SIGTRAP;
    else
        stop->signal = signal;
    stop->readable = machine_read(stop->tid, &stop->state);
    return true;
}

void tracer_release(const struct tracer_stop *stop)
{
    if (stop->readable && stop->state.sees_eintr && !stop->job_stop)
        machine_restart_call(stop->tid, &stop->state, stop->signal);
    ptrace(PTRACE_DETACH, stop->tid, NULL, (long)stop->signal);
}
