/* Makes one stream of the folder that `perf record --threads` writes: "data" is a perf.data with
 * the header and what perf made up at the start, and each "data.N" holds bare records. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "report/archive/tracezip.h"
#include "stream/reader.h"
#include "stream/writer.h"

struct part {
    struct reader *reader;
    struct record record;
    int status; /* as reader_next's */
};

static struct reader *open_part(const char *folder, size_t number, const struct reader *first,
                                int *status, struct error *err)
{
    char *path = xformat("%s/data.%zu", folder, number);
    bool exists = access(path, F_OK) == 0;
    struct reader *reader = exists ? reader_open(path, err) : NULL;
    if (reader)
        reader_continue(reader, reader_header(first));
    *status = exists && !reader ? -EIO : 0;
    free(path);
    return reader;
}

/* Each part is nearly in time order, and its readers' sorting does the rest. A part's rounds say
 * nothing of the others, so they are left out. */
static int merge(struct part *parts, size_t count, struct writer *writer, struct error *err)
{
    while (!writer_failed(writer)) {
        struct part *next = NULL;
        for (struct part *part = parts; part < parts + count; part++) {
            if (part->status < 0)
                return part->status;
            if (part->status == READ_RECORD && (!next || part->record.time < next->record.time))
                next = part;
        }
        if (!next)
            break;
        if (next->record.type != RECORD_FINISHED_ROUND)
            writer_record(writer, &next->record);
        next->status = reader_next(next->reader, &next->record, err);
    }
    return 0;
}

static int join_parts(const char *folder, struct reader *first, struct writer *writer,
                      struct error *err)
{
    struct part *parts = NULL;
    size_t count = 0, capacity = 0;
    int status = 0;
    for (struct reader *reader; (reader = open_part(folder, count, first, &status, err));) {
        GROW(parts, capacity, count + 1);
        parts[count].reader = reader;
        parts[count].status = reader_next(reader, &parts[count].record, err);
        count++;
    }
    status = status < 0 ? status : merge(parts, count, writer, err);
    while (count)
        reader_close(parts[--count].reader);
    free(parts);
    return status;
}

int tracezip_join(const char *folder, int out, struct error *err)
{
    char *path = xformat("%s/data", folder);
    struct part first = {.reader = reader_open(path, err)};
    free(path);
    if (!first.reader)
        return -EIO;
    struct writer *writer = writer_pipe(out);
    first.status = reader_next(first.reader, &first.record, err);
    int status = merge(&first, 1, writer, err);
    status = status < 0 ? status : join_parts(folder, first.reader, writer, err);
    reader_close(first.reader);
    return writer_finish(writer, status, err);
}
