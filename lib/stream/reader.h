/* Reads perf.data in either layout, as one pipe stream: a file's header comes first as ATTR,
 * FEATURE and BUILD_ID records, and compressed records come out unpacked. */
#pragma once

#include <sys/types.h>

#include "base/cursor.h"
#include "stream/header.h"

struct reader;
struct writer;

enum {
    READ_END = 0,
    READ_RECORD = 1,
    READ_IDLE = 2
};

/* NULL reads stdin. Nothing is read yet. Returns NULL on failure. */
struct reader *reader_open(const char *path, struct error *err);
/* Takes over `fd`. `name` is for messages, and is copied. */
struct reader *reader_from_fd(int fd, const char *name);
void reader_close(struct reader *reader);

/* Before the first read: the input is bare records, of the events in `header`, which is borrowed.
 */
void reader_continue(struct reader *reader, const struct stream_header *header);
/* Gives records in time order from now on, in bounded memory. Records with no time pass at once,
 * and each FINISHED_ROUND follows the records that it released. */
void reader_sort(struct reader *reader);
/* Flushes `writer` (borrowed) while waiting for input, so that a live filter holds nothing for more
 * than some milliseconds. */
void reader_flush_before_waiting(struct reader *reader, struct writer *writer);
/* Makes reader_next return READ_IDLE after this long with no input. A sorting reader first gives
 * up what it holds. */
void reader_set_idle(struct reader *reader, int milliseconds);

/* For a second pass over one file: a truncation is not noted again. */
void reader_set_quiet(struct reader *reader);

/* READ_RECORD, READ_END, READ_IDLE, or a negative errno. The record is valid until the next
 * call. A stream cut short ends normally after its last whole record, with a noted problem. */
int reader_next(struct reader *reader, struct record *record, struct error *err);

/* Writes the sample that was just read. One from a file is not copied on its way. */
void reader_pass_sample(const struct reader *reader, const struct record *sample,
                        struct writer *writer);

/* The first bytes of the input, at most `size`, without using them up: for a tool that also
 * reads other formats. Valid until the next call. */
struct cursor reader_peek(struct reader *reader, size_t size);
/* For such a tool: read(2) on the input, beginning with what was peeked. */
ssize_t reader_read_bytes(struct reader *reader, void *data, size_t size);

/* Grows as records are read. */
const struct stream_header *reader_header(const struct reader *reader);
bool reader_truncated(const struct reader *reader);
int reader_fd(const struct reader *reader);
const char *reader_name(const struct reader *reader);
