#include "stream/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/notes.h"
#include "stream/layout.h"
#include "stream/sideband.h"
#include "stream/sorter.h"
#include "stream/unpack.h"

enum {
    SORT_BUDGET = 24 << 20
};

struct reader {
    char *name;
    struct input input;
    struct unpacker unpacker;
    struct stream_header header;
    const struct stream_header *borrowed; /* in its place, or NULL */
    bool begun;
    bool unpacking;
    bool truncated;
    bool quiet;
    bool sized;     /* a file that says how long its data is */
    bool abandoned; /* a file whose writer never came back to say so */
    struct buf rewritten;

    struct sorter *sorter;
    /* What to return once the sorter has given up what it released. */
    bool owes;
    int owed;
    struct error failure;
};

struct reader *reader_from_fd(int fd, const char *name)
{
    struct reader *reader = xcalloc(1, sizeof *reader);
    reader->name = xstrdup(name);
    input_init(&reader->input, fd);
    return reader;
}

struct reader *reader_open(const char *path, struct error *err)
{
    if (!path || strcmp(path, "-") == 0)
        return reader_from_fd(STDIN_FILENO, "stdin");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        fail_errno(err, "cannot open '%s'", path);
        return NULL;
    }
    return reader_from_fd(fd, path);
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    close(reader->input.fd);
    buf_free(&reader->input.window.bytes);
    buf_free(&reader->rewritten);
    unpack_free(&reader->unpacker);
    header_free(&reader->header);
    sorter_free(reader->sorter);
    free(reader->name);
    free(reader);
}

void reader_continue(struct reader *reader, const struct stream_header *header)
{
    reader->begun = true;
    reader->borrowed = header;
}

void reader_sort(struct reader *reader)
{
    if (!reader->sorter)
        reader->sorter = sorter_new(SORT_BUDGET);
}

void reader_flush_before_waiting(struct reader *reader, struct writer *writer)
{
    reader->input.writer = writer;
}

void reader_set_idle(struct reader *reader, int milliseconds)
{
    reader->input.idle_ms = MAX(milliseconds, 0);
}

void reader_set_quiet(struct reader *reader)
{
    reader->quiet = true;
}

/* READ_RECORD once the window holds `size` bytes, or why it does not. */
static int gather(struct input *input, size_t size)
{
    int status = READ_RECORD;
    while (status == READ_RECORD && window_left(&input->window) < size)
        status = input_fill(input);
    return status;
}

static struct cursor unread(const struct reader *reader, size_t most)
{
    const struct window *window = &reader->input.window;
    size_t size = MIN(window_left(window), most);
    return cursor_of(size ? window->bytes.data + window->start : NULL, size);
}

struct cursor reader_peek(struct reader *reader, size_t size)
{
    while (gather(&reader->input, size) == READ_IDLE)
        continue;
    return unread(reader, size);
}

ssize_t reader_read_bytes(struct reader *reader, void *data, size_t size)
{
    int status;
    while ((status = gather(&reader->input, 1)) == READ_IDLE)
        continue;
    if (status < 0) {
        errno = -status;
        return -1;
    }
    struct cursor bytes = unread(reader, size);
    memcpy(data, bytes.at, cursor_left(&bytes));
    reader->input.window.start += cursor_left(&bytes);
    return (ssize_t)cursor_left(&bytes);
}

static int refuse(struct cursor start, struct error *err)
{
    size_t size = cursor_left(&start);
    if (!size)
        return fail(err, ENODATA, "it is empty, not perf.data");
    if (size >= 8 && memcmp(start.at, "2ELIFREP", 8) == 0)
        return fail(err, ENOTSUP, "it was recorded on a machine of the other byte order");
    if (size >= 8 && memcmp(start.at, PERF_MAGIC, 8) == 0)
        return fail(err, EBADMSG, "it ends inside its header");
    fail(err, EBADMSG, "it is not perf.data");
    if (size >= 2 && memcmp(start.at, "PK", 2) == 0)
        error_fix(err, "open an archive with 'collect view' or 'collect check'");
    return -EBADMSG;
}

/* Puts the file's header in the window as records, ahead of its data. */
static int begin_file(struct reader *reader, struct error *err)
{
    struct input *input = &reader->input;
    struct file_section data;
    int status = input->regular ? 0 : input_make_seekable(input, err);
    if (status < 0)
        return status;
    input->window.start = input->window.bytes.size = 0;
    status = layout_read(input->fd, &input->window.bytes, &data, err);
    if (status < 0)
        return status;
    if (lseek(input->fd, (off_t)data.offset, SEEK_SET) < 0)
        return fail(err, EBADMSG, "its header is damaged");
    reader->sized = data.size != 0;
    reader->abandoned = !data.size && data.offset != sizeof(struct file_header);
    input->allowance = reader->abandoned ? UINT64_MAX : data.size;
    return READ_RECORD;
}

static int fail_reading(int status, struct error *err)
{
    return fail(err, -status, "%s", strerror(-status));
}

static int begin(struct reader *reader, struct error *err)
{
    int status = gather(&reader->input, PIPE_HEADER_SIZE);
    if (status < 0)
        return fail_reading(status, err);
    if (status == READ_IDLE)
        return status;
    struct cursor start = unread(reader, PIPE_HEADER_SIZE);
    if (status == READ_END || memcmp(start.at, PERF_MAGIC, 8) != 0)
        return refuse(start, err);
    reader->begun = true;
    if (u64_at(start.at, 1) != PIPE_HEADER_SIZE)
        return begin_file(reader, err);
    reader->input.window.start += PIPE_HEADER_SIZE;
    return READ_RECORD;
}

static int end(struct reader *reader)
{
    bool cut = window_left(&reader->input.window) || window_left(&reader->unpacker.window) ||
               reader->abandoned || (reader->sized && reader->input.allowance);
    if (cut && !reader->truncated && !reader->quiet) {
        char *cause = xformat("'%s' is truncated: its whole records were read", reader->name);
        note_problem("truncated", cause,
                     "copy it again, or let the recorder end by itself and with room on its disk");
        free(cause);
    }
    reader->truncated = cut;
    return READ_END;
}

/* The next record as it was written, or from inside a compressed one. */
static int next_raw(struct reader *reader, struct record *record, struct error *err)
{
    int status = reader->begun ? READ_RECORD : begin(reader, err);
    while (status == READ_RECORD) {
        if (reader->unpacking) {
            status = unpack_next(&reader->unpacker, record, err);
            if (status)
                return status;
            reader->unpacking = false;
        }
        if (window_take_record(&reader->input.window, record)) {
            if (record->type != RECORD_COMPRESSED && record->type != RECORD_COMPRESSED2)
                return READ_RECORD;
            unpack_feed(&reader->unpacker, record);
            reader->unpacking = true;
            status = READ_RECORD;
        } else if (!record->size) {
            return fail(err, EBADMSG, "it is damaged: a record's size is impossible");
        } else if ((status = input_fill(&reader->input)) < 0) {
            return fail_reading(status, err);
        }
    }
    return status == READ_END ? end(reader) : status;
}

/* Gives an ATTR record the attr size that every perf reads. */
static void rewrite_attr(struct reader *reader, struct record *record)
{
    struct cursor in = record_body(record);
    struct perf_event_attr attr;
    if (!attr_take(&in, &attr))
        return;
    reader->rewritten.size = 0;
    size_t start = record_begin(&reader->rewritten, RECORD_ATTR, record->misc);
    attr_put(&reader->rewritten, &attr);
    buf_add(&reader->rewritten, in.at, cursor_left(&in));
    if (record_end(&reader->rewritten, start, NULL, NULL))
        *record = record_view(&reader->rewritten, NULL);
}

/* FEATURE_LIMIT itself is perf 6.1's mark for the end of the features. */
static bool is_stale_feature(const struct record *record)
{
    struct cursor in = record_body(record);
    u64 feature = cursor_u64(&in);
    return record->type == RECORD_FEATURE &&
           (feature > FEATURE_LIMIT || !layout_keeps_feature(feature));
}

static int next_unsorted(struct reader *reader, struct record *record, struct error *err)
{
    int status;
    while ((status = next_raw(reader, record, err)) == READ_RECORD) {
        if (record->type < RECORD_USER_START) {
            header_attribute(reader_header(reader), record);
            if (!record->event && record->type == PERF_RECORD_SAMPLE)
                return fail(err, EBADMSG, "it is damaged: a sample comes before any event");
            break;
        }
        if (is_stale_feature(record))
            continue;
        if (record->type == RECORD_ATTR)
            rewrite_attr(reader, record);
        status = header_apply(&reader->header, record, err);
        return status < 0 ? status : READ_RECORD;
    }
    return status;
}

static int next_sorted(struct reader *reader, struct record *record, struct error *err)
{
    static const struct perf_event_header round = {RECORD_FINISHED_ROUND, 0, sizeof round};
    while (!sorter_next(reader->sorter, record)) {
        if (reader->owes) {
            reader->owes = false;
            record_frame((const u8 *)&round, sizeof round, record);
            return reader->owed;
        }
        int status = next_unsorted(reader, record, err);
        if (status != READ_RECORD) {
            sorter_release_all(reader->sorter);
        } else if (record->type == RECORD_FINISHED_ROUND) {
            sorter_round(reader->sorter);
        } else if (record->time) {
            sorter_add(reader->sorter, record);
            continue;
        } else {
            break;
        }
        reader->owes = true;
        reader->owed = status;
    }
    return READ_RECORD;
}

int reader_next(struct reader *reader, struct record *record, struct error *err)
{
    int status = reader->sorter ? next_sorted(reader, record, &reader->failure)
                                : next_unsorted(reader, record, &reader->failure);
    if (status < 0) {
        fail(err, -status, "cannot read '%s': %s", reader->name, reader->failure.text);
        error_fix(err, "%s", reader->failure.fix);
    }
    return status;
}

void reader_pass_sample(const struct reader *reader, const struct record *sample,
                        struct writer *writer)
{
    const struct input *input = &reader->input;
    if (!input->regular || reader->unpacking || reader->sorter)
        writer_record(writer, sample);
    else
        writer_span(writer, input->fd, input->position - window_left(&input->window) - sample->size,
                    sample->size);
}

const struct stream_header *reader_header(const struct reader *reader)
{
    return reader->borrowed ? reader->borrowed : &reader->header;
}

bool reader_truncated(const struct reader *reader)
{
    return reader->truncated;
}

int reader_fd(const struct reader *reader)
{
    return reader->input.fd;
}

const char *reader_name(const struct reader *reader)
{
    return reader->name;
}
