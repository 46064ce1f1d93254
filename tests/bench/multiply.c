/* Turns one thread's recording into that of a machine on which CORES threads did the same, and
 * plays it TIMES over, in rounds of one run for each core as a recorder writes them.
 * Usage: multiply CORES TIMES [diffs] <stream >stream */
#include <stdlib.h>
#include <unistd.h>

#include "stream/diffs.h"
#include "stream/reader.h"
#include "stream/sample.h"
#include "stream/sideband.h"
#include "stream/writer.h"
#include "symbols/unwind/regs.h"

enum {
    ROUND_SAMPLES = 20
};

struct original {
    struct buf bytes;
    struct sample sample;
    const struct perf_event_attr *attr;
};

static struct original *originals;
static size_t count;
static bool as_diffs;
static struct diffs diffs;

static void read_originals(struct reader *reader, struct writer *writer)
{
    size_t capacity = 0;
    for (struct record record; reader_next(reader, &record, NULL) == READ_RECORD;) {
        if (record.type == PERF_RECORD_SAMPLE) {
            GROW(originals, capacity, count + 1);
            struct original *original = &originals[count++];
            buf_add(&original->bytes, record.data, record.size);
            record.data = original->bytes.data;
            sample_parse(&record, &original->sample);
            original->attr = &record.event->attr;
        } else if (record.type != PERF_RECORD_EXIT && record.type != RECORD_FINISHED_ROUND) {
            writer_record(writer, &record);
        }
    }
}

static void write_round(struct writer *writer, size_t first, int cores, u64 later)
{
    static struct buf out;
    for (int core = 0; core < cores; core++) {
        for (size_t i = first; i < MIN(first + ROUND_SAMPLES, count); i++) {
            struct sample sample = originals[i].sample;
            sample.who.cpu = core;
            sample.who.tid += core;
            sample.who.time += later + core;
            out.size = 0;
            if (as_diffs && sample.regs)
                diffs_encode(&diffs, &out, originals[i].attr, &sample,
                             u64_at(sample.regs, UNWIND_REG_SP));
            else
                sample_encode(&out, originals[i].attr, &sample);
            writer_bytes(writer, out.data, out.size);
        }
    }
    writer_round(writer);
}

int main(int argc, char **argv)
{
    struct reader *reader = reader_from_fd(STDIN_FILENO, "stdin");
    struct writer *writer = writer_pipe(STDOUT_FILENO);
    reader_sort(reader);
    read_originals(reader, writer);
    if (argc < 3 || !count)
        return 2;
    int cores = (int)strtol(argv[1], NULL, 10);
    as_diffs = argc > 3;
    diffs_plan(&diffs, (size_t)cores);
    u64 length = originals[count - 1].sample.who.time - originals[0].sample.who.time + NS_PER_MS;
    for (long time = 0; time < strtol(argv[2], NULL, 10); time++)
        for (size_t first = 0; first < count; first += ROUND_SAMPLES)
            write_round(writer, first, cores, time * length);
    return writer_close(writer, NULL) < 0;
}
