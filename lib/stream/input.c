#include "stream/input.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "stream/reader.h"

enum {
    READ_SIZE = 64 << 10, /* a larger read keeps the writer out of the pipe for longer */
    PACE_WINDOW_MS = 100,
    NAP_MS = 5,
    TRICKLE_DRAINS = PACE_WINDOW_MS / NAP_MS * 3 / 4,
    TRICKLE_BYTES = PACE_WINDOW_MS / NAP_MS * DEEP_PIPE_SIZE / 3,
};

u8 *window_room(struct window *window, size_t size)
{
    if (window->start) {
        memmove(window->bytes.data, window->bytes.data + window->start, window_left(window));
        window->bytes.size -= window->start;
        window->start = 0;
    }
    u8 *room = buf_extend(&window->bytes, size);
    window->bytes.size -= size;
    return room;
}

void input_init(struct input *input, int fd)
{
    struct stat status;
    *input = (struct input){.fd = fd, .allowance = UINT64_MAX};
    input->regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

static bool readable_within(int fd, int milliseconds)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    int ready;
    do
        ready = poll(&watch, 1, milliseconds);
    while (ready < 0 && errno == EINTR);
    return ready != 0;
}

/* Unbuffered perf writes each sample by itself, and waking for each costs both sides more than the
 * work does. While that goes on, a few are left to gather in a pipe that is deep enough. */
static void keep_pace(struct input *input, size_t got, bool drained)
{
    struct pace *pace = &input->pace;
    u64 now = monotonic_ns();
    pace->bytes += got;
    pace->drains += drained;
    pace->drained = drained;
    if (now - pace->since < PACE_WINDOW_MS * NS_PER_MS)
        return;
    bool trickles =
        pace->drains >= TRICKLE_DRAINS && pace->bytes < TRICKLE_BYTES && deepen_pipe(input->fd);
    *pace = (struct pace){.since = now, .drained = drained, .trickles = trickles};
}

/* False if the input stayed idle. */
static bool wait_for_input(struct input *input)
{
    if (input->pace.trickles && input->pace.drained)
        poll(NULL, 0, NAP_MS);
    else if (!input->pace.drained && readable_within(input->fd, 0))
        return true;
    if (input->writer && writer_holds_data(input->writer)) {
        u64 held_ms = (monotonic_ns() - input->flushed_at) / NS_PER_MS;
        u64 patience = writer_patience_ms(input->writer);
        /* Near the end of that time, flushing now saves waking up for it. */
        if (held_ms < patience * 3 / 4 && readable_within(input->fd, (int)(patience - held_ms)))
            return true;
        writer_flush(input->writer, NULL);
        input->flushed_at = monotonic_ns();
    }
    return !input->idle_ms || readable_within(input->fd, input->idle_ms);
}

int input_fill(struct input *input)
{
    if (!input->allowance)
        return READ_END;
    if (!input->regular && !wait_for_input(input))
        return READ_IDLE;
    size_t size = MIN(READ_SIZE, input->allowance);
    u8 *room = window_room(&input->window, size);
    ssize_t got;
    while ((got = read(input->fd, room, size)) < 0) {
        if (errno == EAGAIN)
            readable_within(input->fd, -1);
        else if (errno != EINTR)
            return -errno;
    }
    if (input->regular)
        input->position = (u64)lseek(input->fd, 0, SEEK_CUR);
    else
        keep_pace(input, (size_t)got, (size_t)got < size);
    input->window.bytes.size += got;
    input->allowance -= got;
    return got ? READ_RECORD : READ_END;
}

int input_make_seekable(struct input *input, struct error *err)
{
    int copy = open_scratch(err);
    if (copy < 0)
        return copy;
    struct window *window = &input->window;
    int status;
    do {
        status = write_all(copy, window->bytes.data + window->start, window_left(window));
        window->start = window->bytes.size;
    } while (status >= 0 && (status = input_fill(input)) > 0);
    if (status < 0) {
        close(copy);
        errno = -status;
        return fail_errno(err, "cannot copy it to a temporary file");
    }
    close(input->fd);
    input->fd = copy;
    input->regular = true;
    return 0;
}
