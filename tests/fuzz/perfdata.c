/* perf.data in either layout: read it, take each record apart, replay it, and write it again. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "stream/reader.h"
#include "stream/sample.h"
#include "stream/sideband.h"
#include "stream/tasks.h"
#include "stream/writer.h"

enum {
    /* A few bytes of zstd can stand for more records than there is time to read. */
    RECORDS_MAX = 20000
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void take_apart(struct tasks *tasks, const struct record *record)
{
    struct sample sample;
    struct losses losses = {0};
    tasks_apply(tasks, record);
    losses_add(&losses, record);
    record_who(record);
    if (!sample_parse(record, &sample))
        return;
    const struct process *process = tasks_thread(tasks, sample.who.pid, sample.who.tid)->process;
    for (struct frames frames = frames_of(&sample); frames_next(&frames);)
        ivmap_find(&process->mappings, frames.address);
    struct buf again = {0};
    sample_encode(&again, &record->event->attr, &sample);
    buf_free(&again);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    int in = memfd_create("input", 0);
    int out = memfd_create("output", 0);
    if (write_all(in, data, size) < 0 || lseek(in, 0, SEEK_SET) < 0)
        abort();
    struct reader *reader = reader_from_fd(in, "input");
    struct writer *writer = writer_file(out);
    struct tasks *tasks = tasks_new();
    struct record record;
    struct error err;
    reader_set_quiet(reader);
    if (size % 2)
        reader_sort(reader);
    for (int i = 0; i < RECORDS_MAX && reader_next(reader, &record, &err) == READ_RECORD; i++) {
        take_apart(tasks, &record);
        writer_record(writer, &record);
    }
    writer_close(writer, &err);
    tasks_free(tasks);
    reader_close(reader);
    close(out);
    return 0;
}
