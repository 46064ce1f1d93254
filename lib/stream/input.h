/* Inside perfio: a window onto a descriptor's bytes, and the waiting that goes with a pipe. */
#pragma once

#include "base/buf.h"
#include "stream/writer.h"

/* The unread bytes are bytes.data[start, bytes.size). */
struct window {
    struct buf bytes;
    size_t start;
};

static inline size_t window_left(const struct window *window)
{
    return window->bytes.size - window->start;
}

static inline bool window_take_record(struct window *window, struct record *record)
{
    const u8 *front = window->bytes.data ? window->bytes.data + window->start : NULL;
    if (!record_frame(front, window_left(window), record))
        return false;
    window->start += record->size;
    return true;
}

/* Drops what was read, and returns room for `size` more bytes; add what is used to bytes.size. */
u8 *window_room(struct window *window, size_t size);

struct input {
    struct window window;
    int fd;
    bool regular;
    u64 position;          /* in a regular file, of the window's end */
    u64 allowance;         /* bytes that may still be read */
    int idle_ms;           /* 0 waits for ever */
    struct writer *writer; /* flushed while waiting; borrowed */
    u64 flushed_at;
    struct pace {
        u64 since;
        u64 bytes;
        u32 drains; /* reads that emptied the pipe */
        bool drained;
        bool trickles;
    } pace;
};

void input_init(struct input *input, int fd);
/* Reads more. Returns READ_RECORD when there is more, READ_END, READ_IDLE or a negative errno. */
int input_fill(struct input *input);
/* Copies the rest of a pipe, and what the window holds, to a file that then takes its place. */
int input_make_seekable(struct input *input, struct error *err);
