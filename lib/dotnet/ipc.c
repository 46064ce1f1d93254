#include "dotnet/ipc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/text.h"
#include "jitproc/peer.h"
#include "procfs/procfs.h"

#define MAGIC "DOTNET_IPC_V1"
#define UNKNOWN_COMMAND 0x80131385U

enum {
    HEADER_SIZE = sizeof MAGIC + 6,
    SERVER_SET = 0xff,
};

/* The name holds the start time as the process read it, which a time namespace shifts. */
static int connect_by_prefix(pid_t pid, int folder, const char *prefix)
{
    int listing = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *files = listing < 0 ? NULL : fdopendir(listing);
    if (!files)
        return -ENOENT;
    int fd = -ENOENT;
    for (const struct dirent *file; fd < 0 && (file = readdir(files));)
        if (starts_with(file->d_name, prefix))
            fd = peer_connect(pid, folder, file->d_name);
    closedir(files);
    return fd < 0 ? -ENOENT : fd;
}

static int open_temp_folder(pid_t pid)
{
    struct buf environment = {0};
    proc_read(pid, "environ", &environment);
    const char *path = peer_getenv(&environment, "TMPDIR");
    int folder = peer_resolve(pid, path ? path : "/tmp");
    buf_free(&environment);
    return folder;
}

static int connect_to(pid_t pid)
{
    struct proc_status status;
    struct proc_stat stat;
    if (proc_status(pid, &status) < 0 || proc_stat(pid, &stat) < 0)
        return -ESRCH;
    int folder = open_temp_folder(pid);
    if (folder < 0)
        return folder;
    char prefix[48];
    char name[96];
    snprintf(prefix, sizeof prefix, "dotnet-diagnostic-%d-", status.inner_pid);
    snprintf(name, sizeof name, "%s%llu-socket", prefix, (unsigned long long)stat.start_ticks);
    int fd = peer_connect(pid, folder, name);
    if (fd == -ENOENT)
        fd = connect_by_prefix(pid, folder, prefix);
    close(folder);
    return fd;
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
    int got = peer_receive(fd, data, size, deadline);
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
    int status = peer_send(fd, request.data, request.size, deadline);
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

int dotnet_command(int fd, enum dotnet_command command, const struct buf *payload,
                   struct buf *reply, u64 deadline, struct error *err)
{
    int status = dotnet_request(fd, command, payload, deadline, err);
    return status < 0 ? status : dotnet_reply(fd, reply, deadline, err);
}
