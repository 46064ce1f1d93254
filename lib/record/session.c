#include "record/session.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "stream/sideband.h"

#define CHECK_INTERVAL (200 * NS_PER_MS)

static volatile sig_atomic_t interrupted, give_way_steps;
static int wake_fd = -1;

/* The descriptor wakes a poll that began just after the flag was tested. */
static void on_signal(int signal)
{
    int code = errno;
    if (signal == SIGUSR1)
        give_way_steps++;
    else
        interrupted = 1;
    eventfd_write(wake_fd, 1);
    errno = code;
}

void session_begin(struct session *session, const struct target *target)
{
    *session = (struct session){.target = target, .deadline = UINT64_MAX};
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction old;
        /* As under nohup. */
        if (signals[i] == SIGHUP && sigaction(SIGHUP, NULL, &old) == 0 && old.sa_handler == SIG_IGN)
            continue;
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  NULL);
        sigaddset(&set, signals[i]);
    }
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
}

unsigned session_give_way_steps(void)
{
    return (unsigned)give_way_steps;
}

void session_shorten_slice(u64 slice_ns)
{
    /* struct sched_attr */
    struct {
        u32 size, policy;
        u64 flags;
        s32 nice;
        u32 priority;
        u64 runtime, deadline, period;
    } wish = {.size = sizeof wish, .nice = getpriority(PRIO_PROCESS, 0), .runtime = slice_ns};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &wish, 0);
}

void session_hurry(void)
{
    session_shorten_slice(NS_PER_MS / 2);
    if (sched_getscheduler(0) == SCHED_OTHER && getpriority(PRIO_PROCESS, 0) == 0)
        setpriority(PRIO_PROCESS, 0, -10);
}

void session_limit(struct session *session, u64 duration_ns)
{
    if (!duration_ns || __builtin_add_overflow(monotonic_ns(), duration_ns, &session->deadline))
        session->deadline = UINT64_MAX;
}

static bool should_end(struct session *session)
{
    u64 now = monotonic_ns();
    if (interrupted || now >= session->deadline)
        return true;
    if (now < session->next_check)
        return false;
    session->next_check = now + CHECK_INTERVAL;
    return target_gone(session->target);
}

enum session_state session_wait(struct session *session, int fd, u64 until)
{
    if (session->outlet.error)
        session->state = SESSION_BROKEN;
    if (session->state != SESSION_RUNNING)
        return session->state;
    struct pollfd polled[] = {
        {.fd = STDOUT_FILENO, .events = outlet_is_blocked(&session->outlet) ? POLLOUT : 0},
        {.fd = wake_fd, .events = POLLIN},
        {.fd = fd, .events = POLLIN},
    };
    u64 now = monotonic_ns();
    until = MIN(until, MIN(session->deadline, now + CHECK_INTERVAL));
    u64 left = until > now ? until - now : 0;
    ppoll(polled, COUNT_OF(polled), &(struct timespec){.tv_nsec = (long)left}, NULL);
    if (polled[1].revents & POLLIN)
        eventfd_read(wake_fd, &(eventfd_t){0});
    if (polled[0].revents & (POLLERR | POLLHUP | POLLNVAL))
        session->outlet.error = EPIPE;
    else if (polled[0].revents & POLLOUT)
        outlet_write(&session->outlet);
    if (session->outlet.error)
        session->state = SESSION_BROKEN;
    else if (should_end(session))
        session->state = SESSION_OVER;
    return session->state;
}

void session_round(struct session *session)
{
    struct buf *output = &session->outlet.bytes;
    record_end(output, record_begin(output, RECORD_FINISHED_ROUND, 0), NULL, NULL);
}

void session_publish(struct session *session)
{
    if (session->outlet.bytes.size > session->outlet.released)
        session->empty_rounds = 0;
    else if (session->empty_rounds++ >= 2)
        return;
    session_round(session);
    outlet_release(&session->outlet);
}
