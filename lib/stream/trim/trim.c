#include "stream/trim/trim.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "stream/reader.h"
#include "stream/sample.h"
#include "stream/sideband.h"
#include "stream/sorter.h"
#include "stream/trim/prelude.h"

/* A task is still sampled for a moment after its EXIT record. */
#define DYING_TIME (100 * NS_PER_MS)

enum {
    FEATURE_SAMPLE_TIME = 21, /* two times; we keep the window's start in the first */
    SORT_BUDGET = 2 << 20,
    ROUNDS_TO_RELEASE = 2,
};

enum place {
    PLACE_NOWHERE,
    PLACE_HEADER,
    PLACE_PRELUDE,
    PLACE_WINDOW,
};

struct trim {
    struct trim_options options;
    int fd;
    struct reader *reader;
    struct writer *writer;
    struct prelude *prelude;
    struct sorter *sorter; /* NULL in the second pass */
    struct map seen;       /* the pids and tids in the window */
    u64 count;             /* of the records so far, in this pass */
    u64 surveyed;          /* by the first */
    u64 latest;            /* the time so far, in this pass */
    u64 first;
    u64 last;
    bool has_first_sample;
    bool start_written;
    int rounds_owed;
    struct buf encoded;
};

static struct reader *read_from_start(int fd, const char *name)
{
    lseek(fd, 0, SEEK_SET);
    struct reader *reader = reader_from_fd(fcntl(fd, F_DUPFD_CLOEXEC, 0), name);
    reader_set_quiet(reader); /* a growing file may end inside a record */
    return reader;
}

static bool parse_wait(const struct record *record, struct sample *sample)
{
    return record->type == PERF_RECORD_SAMPLE && record->event->attr.type == PERF_TYPE_SOFTWARE &&
           record->event->attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
           (strcmp(record->event->name, EVENT_BLOCKED) == 0 ||
            strcmp(record->event->name, EVENT_RUNNABLE) == 0) &&
           sample_parse(record, sample);
}

u64 trim_end_of(const struct record *record)
{
    struct sample wait;
    return record->time + (parse_wait(record, &wait) ? MIN(wait.period, ~record->time) : 0);
}

int trim_find_end(int fd, const char *name, u64 *end, struct error *err)
{
    struct reader *reader = read_from_start(fd, name);
    struct record record;
    int status;
    for (*end = 0; (status = reader_next(reader, &record, err)) > 0;)
        *end = MAX(*end, trim_end_of(&record));
    reader_close(reader);
    return status;
}

struct trim *trim_new(int fd, const char *name, const struct trim_options *options,
                      struct writer *writer)
{
    struct trim *trim = xmalloc(sizeof *trim);
    *trim = (struct trim){.options = *options,
                          .fd = fd,
                          .reader = read_from_start(fd, name),
                          .writer = writer,
                          .prelude = prelude_new(),
                          .sorter = sorter_new(backlog_limit(SORT_BUDGET)),
                          .first = UINT64_MAX};
    return trim;
}

void trim_free(struct trim *trim)
{
    if (!trim)
        return;
    if (trim->sorter)
        sorter_free(trim->sorter);
    reader_close(trim->reader);
    close(trim->fd);
    prelude_free(trim->prelude);
    map_free(&trim->seen);
    buf_free(&trim->encoded);
    free(trim);
}

struct trim_window trim_covered(const struct trim *trim)
{
    struct trim_window window = trim->options.window;
    if (window.until == UINT64_MAX)
        window.until = trim->last;
    window.from = MIN(MAX(window.from, trim->first), window.until);
    return window;
}

static bool describes_tasks(const struct record *record)
{
    return record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2 ||
           record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK ||
           record->type == PERF_RECORD_EXIT;
}

static bool is_old_start(const struct record *record)
{
    struct cursor in = record_body(record);
    return record->type == RECORD_FEATURE && cursor_u64(&in) == FEATURE_SAMPLE_TIME;
}

/* A record with no time stands where it is in the stream. */
static enum place place_of(struct trim *trim, const struct record *record)
{
    const struct trim_window *window = &trim->options.window;
    if (record->type >= RECORD_USER_START)
        return is_old_start(record) ? PLACE_NOWHERE : PLACE_HEADER;
    trim->latest = MAX(trim->latest, record->time);
    u64 time = record->time ? record->time : trim->latest;
    /* perf's totals at its end are of the whole recording. */
    if (time > window->until || (record->type == PERF_RECORD_LOST_SAMPLES && !record->time))
        return PLACE_NOWHERE;
    if (time >= window->from || trim_end_of(record) > window->from ||
        (record->type == PERF_RECORD_EXIT && window->from - time < DYING_TIME))
        return PLACE_WINDOW;
    return describes_tasks(record) ? PLACE_PRELUDE : PLACE_NOWHERE;
}

static void show_if_first(struct trim *trim, const struct record *record)
{
    if (trim->has_first_sample || record->type != PERF_RECORD_SAMPLE || record_who(record).pid <= 0)
        return;
    trim->has_first_sample = true;
    if (trim->options.take_first)
        trim->options.take_first(trim->options.context, record);
}

static void see(struct trim *trim, const struct record *record)
{
    struct sample_id who = record_who(record);
    struct task_record task;
    map_put(&trim->seen, (u32)who.pid);
    map_put(&trim->seen, (u32)who.tid);
    if (record->type == PERF_RECORD_FORK && task_parse(record, &task)) {
        map_put(&trim->seen, (u32)task.parent_pid);
        map_put(&trim->seen, (u32)task.parent_tid);
    }
}

static void apply_released(struct trim *trim)
{
    for (struct record record; sorter_next(trim->sorter, &record);)
        prelude_apply(trim->prelude, &record);
}

static void survey(struct trim *trim, const struct record *record)
{
    enum place place = place_of(trim, record);
    show_if_first(trim, record);
    if (record->time) {
        trim->first = MIN(trim->first, record->time);
        trim->last = MAX(trim->last, trim_end_of(record));
    }
    if (place == PLACE_WINDOW)
        see(trim, record);
    else if (place == PLACE_PRELUDE && !record->time)
        prelude_apply(trim->prelude, record);
    else if (place == PLACE_PRELUDE)
        sorter_add(trim->sorter, record);
    else if (record->type == RECORD_FINISHED_ROUND)
        sorter_round(trim->sorter);
    apply_released(trim);
}

static bool is_wanted(void *context, s32 id)
{
    const struct trim *trim = context;
    return map_find(&trim->seen, (u32)id) ||
           (trim->options.may_return && trim->options.may_return(trim->options.context, id));
}

static void begin_second_pass(struct trim *trim)
{
    sorter_release_all(trim->sorter);
    apply_released(trim);
    sorter_free(trim->sorter);
    trim->sorter = NULL;
    prelude_choose(trim->prelude, is_wanted, trim);
    map_free(&trim->seen);

    const struct buf *start = &reader_header(trim->reader)->features[FEATURE_SAMPLE_TIME];
    if (start->size >= sizeof(u64))
        trim->first = u64_at(start->data, 0);
    struct reader *again = read_from_start(trim->fd, reader_name(trim->reader));
    reader_close(trim->reader);
    trim->reader = again;
    trim->surveyed = trim->count;
    trim->count = trim->latest = 0;
    trim->has_first_sample = false;
}

/* Appends it, or the part of a wait that lies inside the window. */
static void put_clipped(struct trim *trim, const struct record *record)
{
    const struct trim_window *window = &trim->options.window;
    struct sample wait;
    if (parse_wait(record, &wait) && wait.period) {
        wait.who.time = MAX(record->time, window->from);
        wait.period = MIN(trim_end_of(record), window->until) - wait.who.time;
        if (wait.period)
            sample_encode(&trim->encoded, &record->event->attr, &wait);
    } else {
        buf_add(&trim->encoded, record->data, record->size);
    }
    if (trim->encoded.size) {
        struct record written = record_view(&trim->encoded, record->event);
        show_if_first(trim, &written);
    }
}

static void write_start(struct trim *trim)
{
    struct trim_window covered = trim_covered(trim);
    const u64 times[] = {covered.from, covered.until};
    struct buf feature = {0};
    header_encode_feature(&feature, FEATURE_SAMPLE_TIME, times, sizeof times);
    writer_bytes(trim->writer, feature.data, feature.size);
    buf_free(&feature);
    trim->start_written = true;
}

static void show_written(const struct trim *trim, const struct record *record)
{
    if (trim->options.watch && record->type != PERF_RECORD_SAMPLE)
        trim->options.watch(trim->options.watcher, record);
}

static void copy(struct trim *trim, const struct record *record)
{
    enum place place = place_of(trim, record);
    if (record->type == RECORD_FINISHED_ROUND) {
        if (trim->rounds_owed)
            writer_round(trim->writer);
        trim->rounds_owed -= trim->rounds_owed > 0;
        return;
    }
    if (place == PLACE_HEADER) {
        show_written(trim, record);
        writer_record(trim->writer, record);
        return;
    }
    trim->encoded.size = 0;
    if (place == PLACE_PRELUDE && trim->count <= trim->surveyed)
        prelude_put(trim->prelude, record, &trim->encoded);
    else if (place != PLACE_NOWHERE)
        put_clipped(trim, record);
    if (!trim->encoded.size)
        return;
    show_written(trim, record);
    if (!trim->start_written)
        write_start(trim);
    writer_bytes(trim->writer, trim->encoded.data, trim->encoded.size);
    trim->rounds_owed = ROUNDS_TO_RELEASE;
}

int trim_step(struct trim *trim, size_t records, struct error *err)
{
    for (size_t i = 0; i < records && !writer_failed(trim->writer); i++) {
        if (!trim->sorter && !trim->options.may_return && trim->count == trim->surveyed)
            return 0;
        struct record record;
        int status = reader_next(trim->reader, &record, err);
        if (status < 0 || (status == READ_END && !trim->sorter))
            return status;
        trim->count++;
        if (status == READ_RECORD) {
            (trim->sorter ? survey : copy)(trim, &record);
        } else {
            trim->count--;
            begin_second_pass(trim);
        }
    }
    return writer_failed(trim->writer) ? writer_flush(trim->writer, err) : 1;
}
