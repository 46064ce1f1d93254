#include "target/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "perfio/sideband.h"
#include "perfio/writer.h"

enum {
    BACKLOG_LIMIT = 32 << 20,
};

#define CHECK_INTERVAL (200 * NS_PER_MS)

static volatile sig_atomic_t interrupted;
static int wake_fd = -1;

/* The descriptor wakes a poll that began just after the flag was tested. */
static void on_signal(int signal)
{
    (void)signal;
    int code = errno;
    interrupted = 1;
    eventfd_write(wake_fd, 1);
    errno = code;
}

void session_begin(struct session *session, const struct target *target)
{
    *session = (struct session){.target = target, .deadline = UINT64_MAX, .output_flags = -1};
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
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

static void break_output(struct session *session, int code)
{
    session->output_error = code;
    session->state = SESSION_BROKEN;
}

static void write_released(struct session *session)
{
    struct buf *output = &session->output;
    while (session->written < session->released && !session->output_error) {
        ssize_t done = write(STDOUT_FILENO, output->data + session->written,
                             session->released - session->written);
        if (done >= 0)
            session->written += (size_t)done;
        else if (errno == EAGAIN)
            break;
        else if (errno != EINTR)
            break_output(session, errno);
    }
    /* Moving the rest only once it is the smaller part keeps the cost linear. */
    if (session->written && session->written >= output->size / 2) {
        output->size -= session->written;
        memmove(output->data, output->data + session->written, output->size);
        session->released -= session->written;
        session->written = 0;
    }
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
    if (session->state != SESSION_RUNNING)
        return session->state;
    struct pollfd polled[] = {
        {.fd = STDOUT_FILENO, .events = session->written < session->released ? POLLOUT : 0},
        {.fd = wake_fd, .events = POLLIN},
        {.fd = fd, .events = POLLIN},
    };
    u64 now = monotonic_ns();
    until = MIN(until, MIN(session->deadline, now + CHECK_INTERVAL));
    u64 left = until > now ? until - now : 0;
    ppoll(polled, COUNT_OF(polled), &(struct timespec){.tv_nsec = (long)left}, NULL);
    if (polled[0].revents & (POLLERR | POLLHUP | POLLNVAL))
        break_output(session, EPIPE);
    else if (polled[0].revents & POLLOUT)
        write_released(session);
    if (session->state == SESSION_RUNNING && should_end(session))
        session->state = SESSION_OVER;
    return session->state;
}

int session_open_output(struct session *session, struct error *err)
{
    /* A stream with no records is the opening that every stream has. */
    int status = writer_close(writer_pipe(STDOUT_FILENO), err);
    if (status < 0)
        return status;
    session->output_flags = fcntl(STDOUT_FILENO, F_GETFL);
    fcntl(STDOUT_FILENO, F_SETFL, session->output_flags | O_NONBLOCK);
    return 0;
}

void session_round(struct session *session)
{
    struct buf *output = &session->output;
    record_end(output, record_begin(output, RECORD_FINISHED_ROUND, 0), NULL, NULL);
}

void session_release(struct session *session)
{
    session->released = session->output.size;
    write_released(session);
}

void session_publish(struct session *session)
{
    if (session->output.size > session->released)
        session->empty_rounds = 0;
    else if (session->empty_rounds++ >= 2)
        return;
    session_round(session);
    session_release(session);
}

bool session_congested(const struct session *session)
{
    return session->output.size - session->written > BACKLOG_LIMIT;
}

int session_close_output(struct session *session, struct error *err)
{
    if (session->output_flags >= 0)
        fcntl(STDOUT_FILENO, F_SETFL, session->output_flags);
    session_release(session);
    buf_free(&session->output);
    if (session->output_error) {
        errno = session->output_error;
        return fail_errno(err, "cannot write the stream");
    }
    /* Taking the events down can be slow, and the reader need not wait for that. */
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null >= 0) {
        dup2(null, STDOUT_FILENO);
        close(null);
    }
    return 0;
}
