#include "jitproc/peer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "procfs/identity.h"
#include "procfs/procfs.h"
#include "procfs/root.h"

const char *peer_getenv(struct buf *environment, const char *name)
{
    size_t length = strlen(name);
    const char *entry = buf_cstr(environment);
    for (const char *end = entry + environment->size; entry < end; entry += strlen(entry) + 1)
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return entry[length + 1] ? entry + length + 1 : NULL;
    return NULL;
}

int peer_resolve(pid_t pid, const char *path)
{
    int root = proc_root(pid);
    if (root < 0)
        return root;
    char *folder = path[0] == '/' ? NULL : proc_link(pid, "cwd");
    char *whole = xformat("%s/%s", folder ? folder : "", path);
    int fd = root_resolve(root, whole);
    struct identity own;
    if (fd == -EACCES && identity_assume(pid, IDENTITY_FILES, &own) > 0) {
        fd = root_resolve(root, whole);
        identity_restore(&own);
    }
    free(whole);
    free(folder);
    close(root);
    return fd;
}

static int connect_through(int handle, pid_t pid)
{
    /* The socket's real path may be too long for an address, or lie in another namespace. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", handle);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    struct ucred listener;
    socklen_t size = sizeof listener;
    int result = fd;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &size) < 0)
        result = -errno;
    else if (listener.pid != pid)
        result = -ECONNREFUSED;
    if (result < 0)
        close(fd);
    return result;
}

int peer_connect(pid_t pid, int folder, const char *name)
{
    struct identity own;
    /* Where that is not allowed, our own user may still be let in. */
    identity_assume(pid, IDENTITY_WHOLE, &own);
    int handle = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    int result = handle < 0 ? -errno : connect_through(handle, pid);
    identity_restore(&own);
    if (handle >= 0)
        close(handle);
    return result;
}

/* After a call that failed with errno: 0 if it is worth another try. */
static int await(int fd, short events, u64 deadline)
{
    if (errno != EAGAIN && errno != EINTR)
        return -errno;
    u64 now = monotonic_ns();
    if (now >= deadline)
        return -ETIMEDOUT;
    struct pollfd watch = {.fd = fd, .events = events};
    poll(&watch, 1, (int)MIN((deadline - now) / NS_PER_MS + 1, 60000));
    return 0;
}

int peer_send(int fd, const void *data, size_t size, u64 deadline)
{
    int status = 0;
    for (size_t done = 0; done < size && status == 0;) {
        ssize_t sent = send(fd, (const u8 *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0)
            status = await(fd, POLLOUT, deadline);
        else
            done += sent;
    }
    return status;
}

int peer_receive(int fd, void *data, size_t size, u64 deadline)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = recv(fd, (u8 *)data + done, size - done, 0);
        if (got == 0)
            break;
        int status = got < 0 ? await(fd, POLLIN, deadline) : 0;
        if (status < 0)
            return status;
        done += MAX(got, 0);
    }
    return (int)done;
}
