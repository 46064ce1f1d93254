#include "request.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "dotnet/ipc.h"
#include "jitproc/logs.h"
#include "jitproc/peer.h"
#include "procfs/identity.h"

#define TRANSFER_TIME (200 * NS_PER_MS)

enum {
    SLICE_MS = 20,
    LISTENER_POLL_US = 2000,
    REPLY_SIZE = 256,
    FILE_CLOCK_SLACK = 2, /* seconds */
};

static bool has_run_out(const struct patience *patience, u64 asked_at)
{
    u64 now = monotonic_ns();
    return now > patience->deadline ||
           (patience->stop && *patience->stop && now > asked_at + WARD_PATIENCE);
}

static int fail_silent(struct error *err)
{
    fail(err, ETIMEDOUT, "it did not answer in time");
    error_fix(err, "check that it is not hung or frozen, and try again");
    return -ETIMEDOUT;
}

static int await_answer(int fd, const struct patience *patience, struct error *err)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    for (u64 asked_at = monotonic_ns(); !has_run_out(patience, asked_at);)
        if (poll(&watch, 1, SLICE_MS) > 0)
            return 0;
    return fail_silent(err);
}

static int fail_reaching(int status, struct error *err)
{
    fail(err, -status, "its attach socket cannot be reached: %s", strerror(-status));
    if (status == -EACCES || status == -EPERM)
        error_fix(err, "run as that process's user, or as root");
    else
        error_fix(err, "give it a writable /tmp of its own");
    return status;
}

int request_dotnet_logs(const struct jit_process *process, enum dotnet_logs logs,
                        const struct patience *patience, struct error *err)
{
    int fd = dotnet_connect(process->pid, err);
    if (fd < 0)
        return fd;
    struct buf payload = {0};
    if (logs)
        buf_u32(&payload, logs);
    int status = dotnet_request(fd, logs ? DOTNET_ENABLE_PERF_MAP : DOTNET_DISABLE_PERF_MAP,
                                &payload, monotonic_ns() + TRANSFER_TIME, err);
    if (status == 0)
        status = await_answer(fd, patience, err);
    if (status == 0)
        status = dotnet_reply(fd, &payload, monotonic_ns() + TRANSFER_TIME, err);
    if (status == -ENOTSUP)
        error_fix(err, "start it with COMPlus_PerfMapEnabled=1");
    buf_free(&payload);
    close(fd);
    return status;
}

static int connect_java(const struct jit_process *process, int folder)
{
    char name[32];
    snprintf(name, sizeof name, ".java_pid%d", process->status.inner_pid);
    return peer_connect(process->pid, folder, name);
}

/* With this file in place, SIGQUIT starts the listener, and prints no thread dump. */
static int knock(const struct jit_process *process, int folder, const char *name, bool *created)
{
    struct identity own;
    int status = identity_assume(process->pid, IDENTITY_WHOLE, &own);
    if (status < 0)
        return status;
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct stat file;
    *created = fd >= 0;
    status = fd >= 0 || errno == EEXIST ? 0 : -errno;
    /* The JVM ignores a file that is not its user's, as on a disk that maps owners. */
    if (status == 0 && (fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) < 0 ||
                        !S_ISREG(file.st_mode) || file.st_uid != process->status.euid))
        status = -EPERM;
    if (status == 0 && !jit_is_alive(process))
        status = -ESRCH;
    if (status == 0 && kill(process->pid, SIGQUIT) < 0)
        status = -errno;
    identity_restore(&own);
    if (fd >= 0)
        close(fd);
    return status;
}

static bool has_listener(const struct jit_process *process, int folder)
{
    char name[32];
    snprintf(name, sizeof name, ".java_pid%d", process->status.inner_pid);
    struct stat file;
    return fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT;
}

int request_java_listener(const struct jit_process *process, int folder,
                          const struct patience *patience, struct error *err)
{
    if (has_listener(process, folder))
        return 0;
    if (process->starting || process->obstacle) {
        fail(err, ENOTSUP, "it has not shown that it would answer a signal");
        error_fix(err, "start it with -XX:+StartAttachListener");
        return -ENOTSUP;
    }
    char name[32];
    snprintf(name, sizeof name, ".attach_pid%d", process->status.inner_pid);
    bool created = false;
    u64 asked_at = monotonic_ns();
    int status = knock(process, folder, name, &created);
    if (status < 0)
        fail_reaching(status, err);
    for (unsigned pause = LISTENER_POLL_US; status == 0 && !has_listener(process, folder);
         pause = MIN(pause + pause / 4, SLICE_MS * 1000)) {
        if (has_run_out(patience, asked_at) || !jit_is_alive(process))
            status = fail_silent(err);
        usleep(pause);
    }
    if (created)
        jit_unlink(process, folder, name);
    return status;
}

int request_java_map(const struct jit_process *process, int folder, const struct patience *patience,
                     struct error *err)
{
    static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";
    int fd = connect_java(process, folder);
    if (fd < 0)
        return fail_reaching(fd, err);
    char reply[REPLY_SIZE] = "";
    time_t asked_at = time(NULL);
    int status = peer_send(fd, request, sizeof request, monotonic_ns() + TRANSFER_TIME);
    status = status < 0 ? fail_reaching(status, err) : await_answer(fd, patience, err);
    if (status == 0)
        peer_receive(fd, reply, sizeof reply - 1, monotonic_ns() + TRANSFER_TIME);
    close(fd);

    /* A refusal may have status 0 too, so it is the file that counts. */
    char name[JIT_LOG_NAME_SIZE];
    struct stat file;
    if (status < 0 || (reply[0] == '0' &&
                       fstatat(folder, jit_log_name(process, JIT_LOG_MAP, name), &file, 0) == 0 &&
                       file.st_mtime >= asked_at - FILE_CLOCK_SLACK))
        return status;
    char *said = reply + strcspn(reply, "\n");
    said += *said != '\0';
    fail(err, EINVAL, "it wrote no perf map: %.*s", (int)strcspn(said, "\n"), *said ? said : "");
    error_fix(err, "run it on Java 17 or later, with a writable /tmp");
    return -EINVAL;
}
