/* Random streams come back as they were written: through both layouts, through zstd in both of its
 * record types, and when cut at any byte. */
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "check.h"
#include "stream/reader.h"
#include "stream/sample.h"
#include "stream/sideband.h"
#include "stream/writer.h"

enum {
    EVENTS = 3,
    RECORDS = 120,
    UNKNOWN_TYPE = 117,
    PIPE_HEADER = 16,
    OPTIONAL_FIELDS = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                      PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                      PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                      PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
};

/* What was written, record by record. */
struct model {
    struct perf_event_attr attrs[EVENTS];
    struct buf head;
    struct buf data;
    size_t ends[RECORDS];
    int event[RECORDS]; /* -1 for a record that is no sample */
    struct sample samples[RECORDS];
};

static const char *const names[EVENTS] = {"first", "second", "third"};
static u64 noise[256];

static struct sample random_sample(u64 *seed, size_t event)
{
    static const u64 branches[] = {1, 0x10, 0x20, 0};
    return (struct sample){
        .misc = PERF_RECORD_MISC_USER,
        .who = {.pid = 7, .tid = 8, .time = 1 + random_below(seed, 1000), .id = 100 + event},
        .ip = random_below(seed, 1ULL << 39),
        .period = random_below(seed, 1000),
        .read = {(const u8 *)noise, sizeof(u64)},
        .chain = noise + random_below(seed, 100),
        .chain_length = random_below(seed, 100),
        .raw = {(const u8 *)noise, 4 + 8 * random_below(seed, 9)},
        .branches = {(const u8 *)branches, sizeof branches},
        .regs_abi = random_below(seed, 3),
        .regs = noise,
        .stack = {(const u8 *)noise, random_below(seed, 3) * random_below(seed, 300)},
    };
}

static void invent(struct model *model, u64 seed)
{
    for (size_t i = 0; i < COUNT_OF(noise); i++)
        noise[i] = random_below(&seed, 1ULL << 39);
    for (size_t i = 0; i < EVENTS; i++) {
        model->attrs[i] = (struct perf_event_attr){
            .type = PERF_TYPE_SOFTWARE,
            .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME |
                           (random_below(&seed, 1 << 20) & OPTIONAL_FIELDS),
            .sample_regs_user = 0x1c0,
            .sample_id_all = 1,
        };
        header_encode_event(&model->head, &model->attrs[i], names[i], &(u64){100 + i}, 1);
    }
    header_encode_string(&model->head, FEATURE_HOSTNAME, "somewhere");
    for (size_t i = 0; i < RECORDS; i++) {
        int event = model->event[i] = (int)random_below(&seed, EVENTS + 1) - 1;
        if (event >= 0) {
            model->samples[i] = random_sample(&seed, event);
            CHECK(sample_encode(&model->data, &model->attrs[event], &model->samples[i]));
        } else {
            size_t begin = record_begin(&model->data, UNKNOWN_TYPE, 0);
            buf_add(&model->data, noise, random_below(&seed, 64));
            CHECK(record_end(&model->data, begin, NULL, NULL));
        }
        model->ends[i] = model->data.size;
    }
}

static void check_sample(const struct record *record, const struct sample *want, u64 type)
{
    struct sample got;
    CHECK(sample_parse(record, &got));
    CHECK_EQ(record->time, want->who.time);
    CHECK_EQ(got.ip, type & PERF_SAMPLE_IP ? want->ip : 0);
    CHECK_EQ(got.period, type & PERF_SAMPLE_PERIOD ? want->period : 1);
    CHECK_EQ(got.chain_length, type & PERF_SAMPLE_CALLCHAIN ? want->chain_length : 0);
    CHECK(!got.chain_length || !memcmp(got.chain, want->chain, got.chain_length * sizeof(u64)));
    CHECK_EQ(got.stack.size, type & PERF_SAMPLE_STACK_USER ? want->stack.size : 0);
    CHECK(!got.stack.size || !memcmp(got.stack.data, noise, got.stack.size));
    CHECK_EQ(got.tail.size, 0);
}

/* Returns how many of the model's records were read, all of them right. */
static size_t read_back(const struct model *model, int fd, bool *truncated)
{
    CHECK(lseek(fd, 0, SEEK_SET) == 0);
    struct reader *reader = reader_from_fd(dup(fd), "test");
    struct record record;
    struct error err;
    size_t count = 0;
    int status;
    reader_set_quiet(reader);
    while ((status = reader_next(reader, &record, &err)) == READ_RECORD) {
        if (record.type != PERF_RECORD_SAMPLE && record.type != UNKNOWN_TYPE)
            continue;
        CHECK(count < RECORDS);
        size_t start = count ? model->ends[count - 1] : 0;
        CHECK_EQ(record.size, model->ends[count] - start);
        CHECK(memcmp(record.data, model->data.data + start, record.size) == 0);
        int event = model->event[count];
        if (event >= 0) {
            CHECK_STR(record.event->name, names[event]);
            check_sample(&record, &model->samples[count], model->attrs[event].sample_type);
        }
        count++;
    }
    CHECK_EQ(status, READ_END);
    CHECK_STR(header_string(reader_header(reader), FEATURE_HOSTNAME), "somewhere");
    *truncated = reader_truncated(reader);
    reader_close(reader);
    return count;
}

static int write_out(const struct model *model, const struct buf *data, bool as_file)
{
    int fd = memfd_create("stream", 0);
    struct writer *writer = as_file ? writer_file(fd) : writer_pipe(fd);
    writer_bytes(writer, model->head.data, model->head.size);
    writer_bytes(writer, data->data, data->size);
    CHECK_EQ(writer_close(writer, NULL), 0);
    return fd;
}

/* One zstd frame, cut into records wherever chance has it, as perf's are. */
static struct buf compress(const struct buf *data, u32 type, u64 seed)
{
    struct buf out = {0};
    size_t room = ZSTD_compressBound(data->size);
    u8 *packed = xmalloc(room);
    size_t size = ZSTD_compress(packed, room, data->data, data->size, 1);
    for (size_t at = 0, part; at < size; at += part) {
        part = 1 + random_below(&seed, 500);
        part = MIN(part, size - at);
        size_t extra = type == RECORD_COMPRESSED2 ? sizeof(u64) + -part % sizeof(u64) : 0;
        struct perf_event_header header = {type, 0, sizeof header + part + extra};
        buf_add(&out, &header, sizeof header);
        if (extra)
            buf_u64(&out, part);
        buf_add(&out, packed + at, part);
        buf_zeros(&out, extra ? extra - sizeof(u64) : 0);
    }
    free(packed);
    return out;
}

static void check_whole(const struct model *model, const struct buf *data)
{
    for (int as_file = 0; as_file < 2; as_file++) {
        bool truncated;
        int fd = write_out(model, data, as_file);
        CHECK_EQ(read_back(model, fd, &truncated), RECORDS);
        CHECK(!truncated);
        close(fd);
    }
}

static void check_cuts(const struct model *model, size_t stride)
{
    int fd = write_out(model, &model->data, false);
    size_t whole = RECORDS;
    for (size_t kept = model->data.size; kept >= stride; kept -= stride) {
        while (whole && model->ends[whole - 1] > kept)
            whole--;
        bool truncated;
        CHECK(ftruncate(fd, (off_t)(PIPE_HEADER + model->head.size + kept)) == 0);
        CHECK_EQ(read_back(model, fd, &truncated), whole);
        CHECK_EQ(truncated, !whole || model->ends[whole - 1] != kept);
    }
    close(fd);
}

int main(void)
{
    for (u64 seed = 1; seed <= 100; seed++) {
        struct model model = {0};
        invent(&model, seed);
        check_whole(&model, &model.data);
        struct buf packed =
            compress(&model.data, seed % 2 ? RECORD_COMPRESSED : RECORD_COMPRESSED2, seed);
        check_whole(&model, &packed);
        if (seed <= 2)
            check_cuts(&model, 13);
        buf_free(&packed);
        buf_free(&model.head);
        buf_free(&model.data);
    }
    return 0;
}
