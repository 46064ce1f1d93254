/* Records pass straight through until the stream shows JIT code. From there resolve must see the
 * end before it writes on: logs lag behind samples, and perf reads each symbol file only once. */
#include "runtime/merge/filter.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "runtime/merge/resolve.h"

enum {
    KEY_SEARCH_SAMPLES = 1 << 16
};

struct filter {
    const struct jit_filter_options *options;
    struct reader *reader;
    struct writer *output;
    struct journal journal;
    struct jit_capture capture;

    int again;           /* to read the stream again: the input, or a copy; -1 if not needed */
    off_t again_at;      /* where it begins there */
    struct writer *copy; /* NULL if the input is a file */
    bool holding;
    u64 passed; /* how many of the records in `again` have been written out */

    struct map keys; /* of the journals in the store */
    bool lists_keys; /* it has yet to: a stage before us may be filing one */
    u64 keys_tried;
    u64 newest_key;
    int captured; /* this stream's, or -1 */
};

static void list_journals(struct filter *filter)
{
    filter->lists_keys = false;
    char *path = journal_folder(filter->options->store);
    DIR *folder = opendir(path);
    free(path);
    if (!folder)
        return;
    u64 newest = 0;
    for (const struct dirent *file; (file = readdir(folder));) {
        char *end;
        u64 key = strtoull(file->d_name, &end, 16);
        struct stat info;
        if (*end)
            continue;
        map_put(&filter->keys, key);
        if (filter->options->takes_newest && fstatat(dirfd(folder), file->d_name, &info, 0) == 0 &&
            ns_of(info.st_mtim) >= newest) {
            newest = ns_of(info.st_mtim);
            filter->newest_key = key;
        }
    }
    closedir(folder);
}

/* A stage between the halves may have put the samples in another order. */
static void try_key(struct filter *filter, const struct record *record)
{
    struct sample sample;
    if (!sample_parse(record, &sample) || sample.who.pid <= 0)
        return;
    u64 key = filter->options->takes_newest ? filter->newest_key : journal_key(&sample);
    if (!filter->keys_tried && !map_find(&filter->keys, key))
        key = journal_header_key(reader_header(filter->reader));
    if (map_find(&filter->keys, key)) {
        char *path = journal_path(filter->options->store, key);
        filter->captured = open(path, O_RDONLY | O_CLOEXEC);
        free(path);
    }
    if (filter->captured >= 0 || ++filter->keys_tried == KEY_SEARCH_SAMPLES)
        map_free(&filter->keys);
}

static int prepare_second_reading(struct filter *filter, struct error *err)
{
    int input = reader_fd(filter->reader);
    struct stat file;
    if (fstat(input, &file) == 0 && S_ISREG(file.st_mode)) {
        filter->capture.context.written_at = (u64)(file.st_mtime + 1) * NS_PER_SECOND;
        filter->again_at = lseek(input, 0, SEEK_CUR);
        filter->again = fcntl(input, F_DUPFD_CLOEXEC, 0);
        return filter->again < 0 ? fail_errno(err, "cannot read the input twice") : 0;
    }
    if (!filter->options->resolve)
        return 0;
    filter->again = journal_scratch_file(err);
    if (filter->again < 0)
        return filter->again;
    filter->copy = writer_pipe(filter->again);
    return 0;
}

static bool describes_tasks(const struct record *record)
{
    return record->type == RECORD_ATTR || record->type == PERF_RECORD_MMAP ||
           record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_COMM ||
           record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;
}

static void pass_or_hold(struct filter *filter, const struct record *record)
{
    if (filter->options->resolve && !filter->holding)
        filter->holding = filter->capture.saw_jit || filter->options->given_count;
    bool is_kept = !filter->copy || filter->holding || describes_tasks(record);
    if (filter->copy && is_kept)
        writer_record(filter->copy, record);
    if (!filter->holding) {
        writer_record(filter->output, record);
        filter->passed += is_kept;
    }
}

static bool has_more_to_learn(const struct filter *filter)
{
    return !filter->holding || filter->copy || filter->options->capture || filter->keys.count ||
           filter->lists_keys || filter->options->given_count;
}

static int read_first(struct filter *filter, struct error *err)
{
    struct record record;
    int status = READ_END;
    reader_flush_before_waiting(filter->reader, filter->output);
    reader_set_idle(filter->reader, CAPTURE_TURN_MS);
    for (bool busy = false; has_more_to_learn(filter) && !writer_failed(filter->output) &&
                            (status = reader_next(filter->reader, &record, err)) > 0;) {
        if (status == READ_RECORD) {
            jit_capture_record(&filter->capture, &record);
            if (filter->lists_keys && record.type == PERF_RECORD_SAMPLE)
                list_journals(filter);
            if (filter->keys.count && record.type == PERF_RECORD_SAMPLE)
                try_key(filter, &record);
            pass_or_hold(filter, &record);
        }
        jit_capture_turn(&filter->capture);
        if (busy != filter->capture.busy) {
            busy = filter->capture.busy;
            reader_set_idle(filter->reader, busy ? CAPTURE_BUSY_TURN_MS : CAPTURE_TURN_MS);
        }
    }
    return status;
}

static struct reader *read_again(const struct filter *filter, bool quiet)
{
    lseek(filter->again, filter->again_at, SEEK_SET);
    struct reader *reader =
        reader_from_fd(fcntl(filter->again, F_DUPFD_CLOEXEC, 0), reader_name(filter->reader));
    if (quiet)
        reader_set_quiet(reader);
    return reader;
}

static int write_held(struct filter *filter, struct jit_plan *plan, struct error *err)
{
    struct reader *reader = read_again(filter, reader_truncated(filter->reader));
    struct record record;
    int status = 0;
    for (u64 index = 0;
         !writer_failed(filter->output) && (status = reader_next(reader, &record, err)) > 0;
         index++) {
        if (record.type == PERF_RECORD_SAMPLE)
            jit_plan_write(plan, &record, filter->output);
        if (index >= filter->passed)
            writer_record(filter->output, &record);
    }
    reader_close(reader);
    return MIN(status, 0);
}

static int resolve_held(struct filter *filter, struct error *err)
{
    int status = filter->copy ? writer_flush(filter->copy, err) : 0;
    if (status < 0) {
        fail(err, -status, "cannot hold the stream in a temporary file: %s", strerror(-status));
        error_fix(err, "set TMPDIR to a folder with room, or give the recording as a file");
        return status;
    }
    struct jit_library library = {0};
    if (filter->captured >= 0)
        jit_library_load(&library, filter->captured, filter->options->store);
    if (filter->journal.open)
        jit_library_load(&library, filter->journal.fd, filter->options->store);
    struct reader *reader = read_again(filter, true);
    struct jit_plan *plan = jit_plan_make(reader, &library, filter->options->store, err);
    reader_close(reader);
    status = plan ? write_held(filter, plan, err) : -EIO;
    jit_plan_free(plan);
    jit_library_free(&library);
    return status;
}

static int run(struct filter *filter, struct error *err)
{
    const struct jit_filter_options *options = filter->options;
    int status = prepare_second_reading(filter, err);
    if (status == 0 && options->resolve && (options->capture || options->given_count))
        status = journal_create_scratch(&filter->journal, err);
    if (status < 0)
        return status;
    filter->lists_keys = !options->capture;

    /* What came before a fault in the stream is still named and written. */
    struct error fault;
    int read_status = read_first(filter, &fault);
    status = jit_capture_finish(&filter->capture, err);
    if (status == 0 && filter->holding && !writer_failed(filter->output))
        status = resolve_held(filter, err);
    if (read_status < 0)
        *err = fault;
    return read_status < 0 ? read_status : status;
}

int jit_filter(const struct jit_filter_options *options, struct error *err)
{
    struct filter filter = {.options = options, .again = -1, .captured = -1};
    filter.reader = reader_open(options->input, err);
    if (!filter.reader)
        return -EIO;
    cli_drain_on_interrupt(reader_fd(filter.reader));
    filter.output = writer_pipe(options->output_fd ? options->output_fd : STDOUT_FILENO);
    filter.capture = (struct jit_capture){
        .context = {.journal = &filter.journal,
                    .root = options->root,
                    .launched = options->launched},
        .store = options->store,
        .search = options->capture,
        .header = reader_header(filter.reader),
        .given = options->given,
        .given_count = options->given_count,
    };
    int status = writer_finish(filter.output, run(&filter, err), err);
    if (filter.copy)
        writer_close(filter.copy, NULL);
    if (filter.again >= 0)
        close(filter.again);
    if (filter.captured >= 0)
        close(filter.captured);
    map_free(&filter.keys);
    journal_close(&filter.journal);
    reader_close(filter.reader);
    return status;
}

static void print_code(struct jit_code *code)
{
    struct ivmap all = jit_code_final(code);
    struct buf line = {0};
    for (const struct interval *range = ivmap_from(&all, 0); range && !ferror(stdout);
         range = ivmap_from(&all, range->end)) {
        const struct jit_method *method = range->value;
        const char *name = journal_name(code->journal, method->name_at, method->name_size);
        if (!name || !method->name_size)
            continue;
        line.size = 0;
        buf_hex(&line, range->start);
        buf_u8(&line, ' ');
        buf_hex(&line, range->end - range->start);
        buf_u8(&line, ' ');
        for (size_t i = 0; i < method->name_size; i++)
            buf_u8(&line, name[i] == '\t' ? ' ' : (u8)name[i] < ' ' ? '?' : name[i]);
        buf_u8(&line, '\n');
        fwrite(line.data, 1, line.size, stdout);
    }
    buf_free(&line);
    ivmap_free(&all);
}

int jit_list(const struct jit_filter_options *options, struct error *err)
{
    struct journal journal = {0};
    struct jit_capture capture = {
        .context.journal = &journal, .given = options->given, .given_count = options->given_count};
    int status = journal_create_scratch(&journal, err);
    if (status == 0)
        status = jit_capture_finish(&capture, err);
    if (status == 0 && journal.failure) {
        status = fail(err, -journal.failure, "cannot write a temporary file: %s",
                      strerror(-journal.failure));
        error_fix(err, "set TMPDIR to a folder with room");
    }
    if (status == 0) {
        struct jit_library library = {0};
        jit_library_load(&library, journal.fd, NULL);
        for (size_t i = 0; i < library.count; i++)
            print_code(library.items[i]);
        jit_library_free(&library);
    }
    journal_close(&journal);
    return status;
}
