/* Reads a file piece by piece, so that its size costs no memory. It is not mapped: those pages
 * would count as ours, and the file's owner may truncate it. One thread uses each at a time. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

/* The bytes of a file, packed or not, or of a buffer. */
struct contents {
    int fd;    /* -1 for a buffer */
    u8 *bytes; /* that buffer */
    u64 size;  /* unpacked */
    bool mapped;
    struct unpacker *unpacker;
};

/* Takes over `fd`, which may be negative. False, with it closed, unless it is a regular file. */
bool contents_open(struct contents *contents, int fd);
/* Takes over `bytes`, which came from malloc. */
struct contents contents_of(void *bytes, size_t size);
/* False unless all of it could be read. */
bool contents_read(struct contents *contents, void *out, size_t size, u64 offset);
/* For a file that stays open long, and that nobody truncates: when descriptors run short, maps it
 * instead. True if that closed the descriptor. */
bool contents_spare_descriptor(struct contents *contents);
void contents_close(struct contents *contents);

/* A range of some contents, which it borrows, seen through a buffer. Zero is empty. */
struct window {
    struct contents *contents;
    u64 start;
    u64 size;
    size_t stride; /* how much one read brings */
    u64 held_at;
    struct buf held;
};

enum {
    WINDOW_SCATTERED = 256,
    WINDOW_IN_SEQUENCE = 32 << 10,
};

/* Empty unless the range lies inside the contents. */
struct window window_of(struct contents *contents, u64 start, u64 size, size_t stride);
/* The bytes from `offset` on: at least `least`, or all that is left. Valid until the next call. */
struct cursor window_at(struct window *window, u64 offset, size_t least);
/* The string there, valid as long. NULL unless it ends within `most` bytes. */
const char *window_string(struct window *window, u64 offset, size_t most);
/* Frees the buffer. The window can still be used. */
void window_release(struct window *window);
