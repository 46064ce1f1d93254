#include "runtime/dotnet/ipc.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/cursor.h"
#include "os/gate.h"
#include "os/procfs.h"
#include "runtime/process/environment.h"

#define MAGIC "DOTNET_IPC_V1"
#define UNKNOWN_COMMAND 0x80131385U

enum {
    HEADER_SIZE = sizeof MAGIC + 6,
    SERVER_SET = 0xff,
};

struct attempt {
    struct gate *gate;
    int folder;
    int fd;
};

static bool try_socket(void *context, const char *name)
{
    struct attempt *attempt = context;
    int fd = gate_connect(attempt->gate, attempt->folder, name);
    attempt->fd = fd < 0 ? -ENOENT : fd;
    return fd < 0;
}

static int open_temp_folder(struct gate *gate, pid_t pid)
{
    struct buf environment = {0};
    proc_read(pid, "environ", &environment);
    const char *path = environment_get(&environment, "TMPDIR");
    int folder = gate_resolve(gate, path ? path : "/tmp");
    buf_free(&environment);
    return folder;
}

static int connect_to(pid_t pid)
{
    struct proc_status status;
    struct proc_stat stat;
    if (proc_status(pid, &status) < 0 || proc_stat(pid, &stat) < 0)
        return -ESRCH;
    char prefix[48];
    char name[96];
    snprintf(prefix, sizeof prefix, "dotnet-diagnostic-%d-", status.inner_pid);
    snprintf(name, sizeof name, "%s%llu-socket", prefix, (unsigned long long)stat.start_ticks);
    struct attempt attempt = {.gate = gate_open(pid)};
    attempt.folder = open_temp_folder(attempt.gate, pid);
    attempt.fd = gate_connect(attempt.gate, attempt.folder, name);
    /* The name holds the start time as the process read it, which a time namespace shifts. */
    if (attempt.fd == -ENOENT)
        gate_list(attempt.gate, attempt.folder, prefix, try_socket, &attempt);
    if (attempt.folder >= 0)
        close(attempt.folder);
    gate_close(attempt.gate);
    return attempt.fd;
}

int dotnet_connect(pid_t pid, struct error *err)
{
    int fd = connect_to(pid);
    if (fd == -ENOENT) {
        fail(err, ENOENT, "cannot reach process %d: it has no .NET diagnostics socket", pid);
        error_fix(err, "start it without DOTNET_EnableDiagnostics=0, and with a writable /tmp");
    } else if (fd < 0) {
        fail(err, -fd, "cannot reach .NET process %d: %s", pid, strerror(-fd));
        if (fd == -EACCES || fd == -EPERM)
            error_fix(err, "run as that process's user, or as root");
    }
    return fd;
}

static int receive(int fd, void *data, size_t size, u64 deadline)
{
    int got = gate_receive(fd, data, size, deadline);
    return got < 0 ? got : (size_t)got < size ? -ECONNRESET : 0;
}

static int fail_silent(int status, struct error *err)
{
    return fail(err, -status, "the .NET runtime did not answer: %s", strerror(-status));
}

int dotnet_request(int fd, enum dotnet_command command, const struct buf *payload, u64 deadline,
                   struct error *err)
{
    if (payload->size > UINT16_MAX - HEADER_SIZE)
        return fail(err, E2BIG, "the request to the .NET runtime is too long");
    struct buf request = {0};
    buf_add(&request, MAGIC, sizeof MAGIC);
    buf_u16(&request, HEADER_SIZE + payload->size);
    buf_u8(&request, command >> 8);
    buf_u8(&request, command & 0xff);
    buf_u16(&request, 0);
    buf_add(&request, payload->data, payload->size);
    int status = gate_send(fd, request.data, request.size, deadline);
    buf_free(&request);
    return status < 0 ? fail_silent(status, err) : 0;
}

int dotnet_reply(int fd, struct buf *reply, u64 deadline, struct error *err)
{
    u8 header[HEADER_SIZE];
    int status = receive(fd, header, sizeof header, deadline);
    if (status < 0)
        return fail_silent(status, err);
    struct cursor in = cursor_of(header + sizeof MAGIC, sizeof header - sizeof MAGIC);
    u16 size = cursor_u16(&in);
    if (memcmp(header, MAGIC, sizeof MAGIC) != 0 || size < HEADER_SIZE ||
        cursor_u8(&in) != SERVER_SET)
        return fail_silent(-EPROTO, err);
    reply->size = 0;
    status = receive(fd, buf_extend(reply, size - HEADER_SIZE), size - HEADER_SIZE, deadline);
    if (status < 0)
        return fail_silent(status, err);
    if (cursor_u8(&in) == 0)
        return 0;
    in = cursor_of(reply->data, reply->size);
    u32 code = cursor_u32(&in);
    if (code == UNKNOWN_COMMAND)
        return fail(err, ENOTSUP, "the .NET runtime is too old to know that command");
    return fail(err, EINVAL, "the .NET runtime refused: error %#x", code);
}

int dotnet_session_reply(int fd, u64 *session, struct error *err)
{
    struct buf reply = {0};
    int status = dotnet_reply(fd, &reply, monotonic_ns() + DOTNET_ANSWER_WAIT, err);
    struct cursor in = cursor_of(reply.data, reply.size);
    *session = cursor_u64(&in);
    buf_free(&reply);
    return status == 0 && in.bad ? fail_silent(-EPROTO, err) : status;
}

int dotnet_start_session(int fd, const struct buf *request, const struct patience *patience,
                         u64 *session, struct error *err)
{
    int status = dotnet_request(fd, DOTNET_COLLECT_TRACING2, request,
                                monotonic_ns() + DOTNET_ANSWER_WAIT, err);
    if (status == 0)
        status = wake_await_answer(fd, patience, err);
    return status == 0 ? dotnet_session_reply(fd, session, err) : status;
}

/* The answer comes only once the stream has been read to its end, so it is not waited for. */
int dotnet_stop_session(pid_t pid, u64 session)
{
    struct buf request = {0};
    buf_u64(&request, session);
    int fd = dotnet_connect(pid, NULL);
    if (fd >= 0)
        dotnet_request(fd, DOTNET_STOP_TRACING, &request, 0, NULL);
    buf_free(&request);
    return fd;
}
