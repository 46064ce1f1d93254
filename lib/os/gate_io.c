/* Bounded transfers on a target's sockets and memory, once they are open. */
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/gate.h"
#include "os/procfs.h"

/* After a call that failed with errno: 0 if it is worth another try. */
static int await(int socket, short events, u64 deadline)
{
    if (errno != EAGAIN && errno != EINTR)
        return -errno;
    u64 now = monotonic_ns();
    if (now >= deadline)
        return -ETIMEDOUT;
    struct pollfd watch = {.fd = socket, .events = events};
    poll(&watch, 1, (int)MIN((deadline - now) / NS_PER_MS + 1, 60000));
    return 0;
}

int gate_send(int socket, const void *data, size_t size, u64 deadline)
{
    int status = 0;
    for (size_t done = 0; done < size && status == 0;) {
        ssize_t sent = send(socket, (const u8 *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0)
            status = await(socket, POLLOUT, deadline);
        else
            done += sent;
    }
    return status;
}

int gate_receive(int socket, void *data, size_t size, u64 deadline)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = recv(socket, (u8 *)data + done, size - done, 0);
        if (got == 0)
            break;
        int status = got < 0 ? await(socket, POLLIN, deadline) : 0;
        if (status < 0)
            return status;
        done += MAX(got, 0);
    }
    return (int)done;
}

/* Not as its user alone: that user may not open the memory of a process that changed user, and
 * there is nothing in it that the process has not seen. */
int gate_memory_open(pid_t pid)
{
    return proc_open(pid, "mem", O_RDONLY);
}

size_t gate_memory_read(int memory, u64 address, void *out, size_t size)
{
    if (address > INT64_MAX)
        return 0;
    ssize_t got = pread(memory, out, MIN(size, INT64_MAX - address), (off_t)address);
    return got < 0 ? 0 : (size_t)got;
}

bool gate_memory_is_gone(int memory)
{
    u8 byte;
    return pread(memory, &byte, 1, 0) == 0;
}
