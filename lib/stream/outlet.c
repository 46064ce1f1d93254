#include "stream/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/notes.h"
#include "stream/writer.h"

int outlet_open(struct outlet *outlet, struct error *err)
{
    int status = writer_close(writer_pipe(STDOUT_FILENO), err);
    if (status < 0)
        return status;
    outlet->opened = true;
    outlet->flags = fcntl(STDOUT_FILENO, F_GETFL);
    fcntl(STDOUT_FILENO, F_SETFL, outlet->flags | O_NONBLOCK);
    return 0;
}

void outlet_write(struct outlet *outlet)
{
    struct buf *bytes = &outlet->bytes;
    while (outlet_is_blocked(outlet) && !outlet->error) {
        ssize_t done =
            write(STDOUT_FILENO, bytes->data + outlet->written, outlet->released - outlet->written);
        if (done >= 0)
            outlet->written += (size_t)done;
        else if (errno == EAGAIN)
            break;
        else if (errno != EINTR)
            outlet->error = errno;
    }
    /* Moving the rest only once it is the smaller part keeps the cost linear. */
    if (outlet->written && outlet->written >= bytes->size / 2) {
        bytes->size -= outlet->written;
        memmove(bytes->data, bytes->data + outlet->written, bytes->size);
        outlet->released -= outlet->written;
        outlet->written = 0;
    }
}

void outlet_release(struct outlet *outlet)
{
    outlet->released = outlet->bytes.size;
    outlet_write(outlet);
}

int outlet_close(struct outlet *outlet, struct error *err)
{
    if (outlet->opened)
        fcntl(STDOUT_FILENO, F_SETFL, outlet->flags & ~O_NONBLOCK);
    outlet_release(outlet);
    if (outlet->opened)
        fcntl(STDOUT_FILENO, F_SETFL, outlet->flags);
    buf_free(&outlet->bytes);
    if (outlet->error == EPIPE)
        note_fact("lost-its-reader", "%s", msg_tool());
    if (outlet->error) {
        errno = outlet->error;
        return fail_errno(err, "cannot write the stream");
    }
    /* A recorder can be slow to take its events down, and the reader need not wait for that. */
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null >= 0) {
        dup2(null, STDOUT_FILENO);
        close(null);
    }
    return 0;
}
