#include "perfio/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "perfio/layout.h"

enum {
    FLUSH_SIZE = 128 << 10,
};

struct writer {
    int fd;
    int error; /* the first errno */
    bool begun;
    u64 flushed;
    struct buf pending;
    struct layout *layout; /* NULL for a pipe stream */
};

struct writer *writer_pipe(int fd)
{
    struct writer *writer = xcalloc(1, sizeof *writer);
    writer->fd = fd;
    deepen_pipe(fd);
    return writer;
}

struct writer *writer_file(int fd)
{
    struct writer *writer = writer_pipe(fd);
    writer->layout = xcalloc(1, sizeof *writer->layout);
    return writer;
}

/* Not before there is something to write, so that a filter that refuses its input is silent. */
static void begin(struct writer *writer)
{
    writer->begun = true;
    if (writer->layout) {
        buf_zeros(&writer->pending, sizeof(struct file_header));
    } else {
        buf_puts(&writer->pending, PERF_MAGIC);
        buf_u64(&writer->pending, PIPE_HEADER_SIZE);
    }
}

static void put(struct writer *writer, const void *data, size_t size)
{
    if (!writer->begun)
        begin(writer);
    buf_add(&writer->pending, data, size);
    if (writer->pending.size >= FLUSH_SIZE)
        writer_flush(writer, NULL);
}

void writer_record(struct writer *writer, const struct record *record)
{
    if (!writer->layout || record->type < RECORD_USER_START ||
        !layout_absorb(writer->layout, record))
        put(writer, record->data, record->size);
}

void writer_bytes(struct writer *writer, const void *records, size_t size)
{
    if (!size)
        return;
    if (!writer->layout) {
        put(writer, records, size);
        return;
    }
    struct record record;
    for (size_t at = 0; record_frame((const u8 *)records + at, size - at, &record);
         at += record.size)
        writer_record(writer, &record);
}

void writer_round(struct writer *writer)
{
    const struct perf_event_header round = {RECORD_FINISHED_ROUND, 0, sizeof round};
    put(writer, &round, sizeof round);
}

bool writer_failed(const struct writer *writer)
{
    return writer->error != 0;
}

bool writer_holds_data(const struct writer *writer)
{
    return writer->pending.size != 0;
}

u64 writer_size(const struct writer *writer)
{
    return writer->flushed + writer->pending.size;
}

int writer_flush(struct writer *writer, struct error *err)
{
    if (!writer->error)
        writer->error = -MIN(write_all(writer->fd, writer->pending.data, writer->pending.size), 0);
    if (!writer->error)
        writer->flushed += writer->pending.size;
    writer->pending.size = 0;
    if (!writer->error)
        return 0;
    errno = writer->error;
    return fail_errno(err, "cannot write the output");
}

static void complete_file(struct writer *writer)
{
    struct file_header header;
    struct buf tail = {0};
    layout_encode(writer->layout, writer_size(writer) - sizeof header, &header, &tail);
    put(writer, tail.data, tail.size);
    buf_free(&tail);
    if (writer_flush(writer, NULL) == 0 && pwrite(writer->fd, &header, sizeof header, 0) < 0)
        writer->error = errno;
    layout_free(writer->layout);
    free(writer->layout);
}

int writer_close(struct writer *writer, struct error *err)
{
    if (!writer->begun)
        begin(writer);
    if (writer->layout)
        complete_file(writer);
    int status = writer_flush(writer, err);
    buf_free(&writer->pending);
    free(writer);
    return status;
}

int writer_finish(struct writer *writer, int status, struct error *err)
{
    if (status >= 0)
        return writer_close(writer, err);
    writer->begun = true;
    writer_close(writer, NULL);
    return status;
}
