#include "stream/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"
#include "stream/diffs.h"
#include "stream/layout.h"

enum {
    FLUSH_SIZE = 128 << 10,
    SENT_SIZE_LEAST = 16 << 10,
    /* Without these, each sample that trickles in would wake every later stage. */
    PATIENCE_MS = 16,
    GATHERING_PATIENCE_MS = 100,
};

struct writer {
    int fd;
    int error; /* the first errno */
    bool begun;
    bool gathers;
    bool holds_samples;
    bool holds_diffs;
    bool holds_news; /* records that are neither samples nor rounds */
    u64 flushed;
    struct buf pending;
    struct {
        int fd;
        off_t offset;
        size_t size;
    } span;                /* of an input file; it follows `pending` */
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

static void write_pending(struct writer *writer)
{
    if (!writer->error)
        writer->error = -MIN(write_all(writer->fd, writer->pending.data, writer->pending.size), 0);
    if (!writer->error)
        writer->flushed += writer->pending.size;
    writer->pending.size = 0;
    writer->holds_samples = writer->holds_diffs = writer->holds_news = false;
}

/* What the kernel does not send is left pending, so that a write finds the error. */
static void end_span(struct writer *writer)
{
    size_t left = writer->span.size;
    writer->span.size = 0;
    if (left >= SENT_SIZE_LEAST)
        write_pending(writer);
    for (ssize_t sent;
         left >= SENT_SIZE_LEAST && !writer->error &&
         (sent = sendfile(writer->fd, writer->span.fd, &writer->span.offset, left)) > 0;
         left -= (size_t)sent)
        writer->flushed += (u64)sent;
    if (left && !writer->error)
        writer->error = -pread_all(writer->span.fd, buf_extend(&writer->pending, left), left,
                                   (u64)writer->span.offset);
}

static void put(struct writer *writer, const void *data, size_t size)
{
    if (!writer->begun)
        begin(writer);
    if (writer->span.size)
        end_span(writer);
    buf_add(&writer->pending, data, size);
    struct record first;
    if (size && record_frame(data, size, &first)) {
        writer->holds_samples |= first.type == PERF_RECORD_SAMPLE;
        writer->holds_diffs |= first.type == PERF_RECORD_SAMPLE && first.misc & MISC_STACK_DIFF;
        writer->holds_news |= first.size < size || (first.type != PERF_RECORD_SAMPLE &&
                                                    first.type != RECORD_FINISHED_ROUND);
    }
    if (writer->pending.size >= FLUSH_SIZE)
        writer_flush(writer, NULL);
}

void writer_record(struct writer *writer, const struct record *record)
{
    if (!writer->layout || record->type < RECORD_USER_START ||
        !layout_absorb(writer->layout, record))
        put(writer, record->data, record->size);
}

void writer_span(struct writer *writer, int fd, u64 offset, size_t size)
{
    if (!writer->span.size || offset != (u64)writer->span.offset + writer->span.size ||
        writer->span.size >= FLUSH_SIZE) {
        put(writer, NULL, 0);
        writer->span.fd = fd;
        writer->span.offset = (off_t)offset;
    }
    writer->span.size += size;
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
    return writer->pending.size || writer->span.size;
}

void writer_gather_samples(struct writer *writer)
{
    writer->gathers = true;
}

unsigned writer_patience_ms(const struct writer *writer)
{
    /* A runtime's memory is read as these reach stackwalk, and a late reading can misname. */
    if (writer->holds_diffs)
        return 0;
    bool may_gather = writer->gathers && writer->holds_samples && !writer->holds_news;
    return may_gather ? GATHERING_PATIENCE_MS : PATIENCE_MS;
}

u64 writer_size(const struct writer *writer)
{
    return writer->flushed + writer->pending.size + writer->span.size;
}

int writer_flush(struct writer *writer, struct error *err)
{
    end_span(writer);
    write_pending(writer);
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
