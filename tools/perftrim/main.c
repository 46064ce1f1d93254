/* perftrim: cuts a stretch of time out of a recording. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/notes.h"
#include "record/audit/readings.h"
#include "runtime/merge/journal.h"
#include "stream/trim/trim.h"

enum {
    OPTION_LAST = 1,
    OPTION_FROM,
    OPTION_UNTIL,
    OPTION_STORE,
};

static const struct cli cli = {
    .name = "perftrim",
    .help = "usage: perftrim [--last DURATION | --from NS] [--until NS] [--store DIR] FILE\n"
            "Print a stretch of the recording in FILE, which may be growing, as a whole stream.\n"
            "\n"
            "  --last DURATION   this much, up to the end\n"
            "  --from NS         from this time on, by the recording's clock\n"
            "  --until NS        end here, and not at the last record\n"
            "  --store DIR       let jitmapmerge --resolve find the recording's names there\n"
            "\n"
            "example:\n"
            "  perftrim --last 5 --store store app.data | jitmapmerge --resolve --store store | "
            "stackfmt\n",
    .options =
        (const struct option[]){
            {"last", required_argument, NULL, OPTION_LAST},
            {"from", required_argument, NULL, OPTION_FROM},
            {"until", required_argument, NULL, OPTION_UNTIL},
            {"store", required_argument, NULL, OPTION_STORE},
            {0},
        },
};

/* A journal is filed under its stream's first sample, which the window may lack. */
struct refiling {
    const char *store;
    bool has_key;
    u64 key;
};

static void refile(void *context, const struct record *record)
{
    struct refiling *refiling = context;
    struct sample sample;
    if (!refiling->store || !sample_parse(record, &sample))
        return;
    if (refiling->has_key)
        journal_link(refiling->store, refiling->key, journal_key(&sample));
    refiling->key = journal_key(&sample);
    refiling->has_key = true;
}

static int open_recording(const char *path, struct error *err)
{
    struct stat file;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot read '%s'", path);
    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode))
        return fd;
    close(fd);
    fail(err, EINVAL, "cannot read '%s' twice: it is not a file", path);
    error_fix(err, "keep the stream with 'spool FILE' first");
    return -EINVAL;
}

static int run(const char *path, struct trim_options *options, u64 length, struct error *err)
{
    struct trim_window *window = &options->window;
    int fd = open_recording(path, err);
    if (fd < 0)
        return fd;
    int status =
        length && window->until == UINT64_MAX ? trim_find_end(fd, path, &window->until, err) : 0;
    if (length)
        window->from = window->until - MIN(length, window->until);
    struct writer *writer = writer_pipe(STDOUT_FILENO);
    struct trim *trim = trim_new(fd, path, options, writer);
    if (status == 0)
        status = trim_step(trim, SIZE_MAX, err);
    if (status == 0) {
        struct trim_window covered = trim_covered(trim);
        note_fact("window", "%" PRIu64 " %" PRIu64, covered.from, covered.until);
        readings_note_window(covered.from, covered.until);
    }
    trim_free(trim);
    return writer_finish(writer, status, err);
}

TOOL_MAIN(perftrim)
{
    struct refiling refiling = {0};
    struct trim_options options = {
        .window.until = UINT64_MAX, .take_first = refile, .context = &refiling};
    u64 length = 0;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_LAST)
            length = cli_seconds();
        else if (option == OPTION_FROM)
            options.window.from = cli_number(0, INT64_MAX);
        else if (option == OPTION_UNTIL)
            options.window.until = cli_number(0, INT64_MAX);
        else
            refiling.store = optarg;
    }
    if (length && options.window.from)
        cli_misuse("give --last or --from, not both");
    if (options.window.from > options.window.until)
        cli_misuse("--from is later than --until");
    if (optind != argc - 1)
        cli_misuse("give one file to read");
    cli_refuse_terminal();
    struct error err;
    return cli_finish(run(argv[optind], &options, length, &err) < 0 ? msg_report(&err) : 0);
}
