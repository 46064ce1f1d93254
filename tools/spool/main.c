/* spool: the end of a live pipeline. It keeps the stream on disk, within limits. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/file.h"
#include "base/notes.h"
#include "os/target.h"
#include "record/leftovers.h"
#include "stream/reader.h"
#include "stream/sideband.h"
#include "stream/trim/rolling.h"

enum {
    OPTION_MAX_SIZE = 1,
    OPTION_STOP,
    OPTION_READY,
    OPTION_PROGRESS,
    OPTION_ONLY,
    OPTION_KEEP,
    OPTION_PRUNE,
    OPTION_PASS,
    TICK_MS = 250,
    ROOM_CHECK_BYTES = 256 << 10,
    /* Finishing writes the stream again with JIT names, and then the archive. */
    FINISH_COPIES = 2,
    FINISH_SLACK = 1 << 20,
    /* A shorter copy is made many times as fast as the stream comes. */
    RECORDS_PER_STEP = 256,
    STEP_RECORDS = 16 * RECORDS_PER_STEP,
    FIRST_PERF_WITH_INIT = 6, /* the major version that began to write FINISHED_INIT */
};

static const struct cli cli = {
    .name = "spool",
    .help = "usage: spool [OPTION]... FILE\n"
            "Keep the perf stream on stdin in FILE, and stop while the disk still has room to\n"
            "build an archive from it. At the end, print SAMPLES, BYTES and LOST.\n"
            "\n"
            "  --max-size SIZE   stop at this size, as in 500M\n"
            "  --keep DURATION   hold only this much of the end; a limit then shortens that\n"
            "  --prune DIR       with that, drop from this store the binaries that FILE lacks\n"
            "  --stop PID        at a limit send PID a SIGTERM, and read on to the end\n"
            "  --ready FD        write a line to FD once the recorder is running\n"
            "  --only PID,...    keep no sample of any other process\n"
            "  --pass            copy the whole stream to stdout, in place of those figures\n"
            "  --progress        show time, samples, size and losses, if stderr is a terminal\n"
            "\n"
            "example:\n"
            "  perfrec --pid 1234 | idinject | stackwalk | spool --max-size 100M app.data\n",
    .options =
        (const struct option[]){
            {"max-size", required_argument, NULL, OPTION_MAX_SIZE},
            {"stop", required_argument, NULL, OPTION_STOP},
            {"ready", required_argument, NULL, OPTION_READY},
            {"only", required_argument, NULL, OPTION_ONLY},
            {"keep", required_argument, NULL, OPTION_KEEP},
            {"prune", required_argument, NULL, OPTION_PRUNE},
            {"pass", no_argument, NULL, OPTION_PASS},
            {"progress", no_argument, NULL, OPTION_PROGRESS},
            {0},
        },
};

struct spool {
    u64 max_size;
    pid_t stop_pid;
    int ready_fd;
    bool progress;
    struct target only;

    int fd;
    struct reader *reader;
    struct writer *writer;
    struct writer *passed; /* or NULL */
    struct rolling rolling;
    struct leftovers leftovers;
    u32 unstepped; /* records since its last step */
    bool is_cramped;
    bool shortened;
    bool full;
    u64 ready_at;
    u64 ticked_at;
    u64 checked_size;
    u64 samples;
    struct losses losses;
};

static void reach_limit(struct spool *spool, const char *code, const char *why, const char *fix)
{
    if (spool->full)
        return;
    spool->full = true;
    char *cause = xformat("the recording stopped early: %s", why);
    note_problem(code, cause, fix);
    free(cause);
    if (spool->stop_pid)
        kill(spool->stop_pid, SIGTERM);
}

static void run_out_of_room(struct spool *spool)
{
    reach_limit(spool, "disk-full", "its disk was nearly full",
                "free some space, record to another disk with --output, or lower --rate");
}

static void check_room(struct spool *spool)
{
    struct statvfs disk;
    spool->checked_size = writer_size(spool->writer);
    spool->is_cramped =
        fstatvfs(spool->fd, &disk) == 0 && disk.f_blocks &&
        (u64)disk.f_bavail * disk.f_frsize < spool->checked_size * FINISH_COPIES + FINISH_SLACK;
    if (spool->is_cramped && !spool->rolling.keep)
        run_out_of_room(spool);
}

/* The copy is half the size of the file, and both must fit under the limit. */
static int begin_copy(struct spool *spool, struct error *err)
{
    struct rolling *rolling = &spool->rolling;
    if (rolling->trim ||
        (!spool->is_cramped && writer_size(spool->writer) < spool->max_size / 8 * 5))
        return rolling_begin_if_due(rolling, err);
    int status = rolling_begin_halving(rolling, err);
    if (status == -ERANGE && spool->is_cramped)
        run_out_of_room(spool);
    if (status == 0 && !spool->shortened && rolling->latest - rolling->start < rolling->keep) {
        spool->shortened = true;
        note_fact("keep-shortened", "%s", spool->is_cramped ? "disk-full" : "max-size");
    }
    return status == -ERANGE ? 0 : status;
}

static void roll(struct spool *spool, size_t records)
{
    struct error err;
    spool->unstepped = 0;
    if (!spool->rolling.keep || spool->full || writer_failed(spool->writer))
        return;
    int status = begin_copy(spool, &err);
    const struct writer *before = spool->writer;
    if (status == 0)
        status = rolling_step(&spool->rolling, records, &spool->fd, &spool->writer, &err);
    if (status == -ENOSPC || status == -EDQUOT)
        run_out_of_room(spool);
    else if (status < 0)
        reach_limit(spool, "stage-failed", err.text, "record to another disk with --output");
    if (spool->writer == before)
        return;
    reader_flush_before_waiting(spool->reader, spool->writer);
    leftovers_clear(&spool->leftovers);
    check_room(spool);
}

static void become_ready(struct spool *spool)
{
    if (spool->ready_at)
        return;
    spool->ready_at = monotonic_ns();
    if (spool->ready_fd < 0)
        return;
    write_all(spool->ready_fd, "ready\n", 6);
    close(spool->ready_fd);
}

/* An old perf writes nothing more until its first sample, so silence is its only sign. */
static bool is_ready_when_silent(const struct spool *spool)
{
    const char *version = header_string(reader_header(spool->reader), FEATURE_VERSION);
    return version && strtol(version, NULL, 10) < FIRST_PERF_WITH_INIT;
}

static void tick(struct spool *spool)
{
    u64 now = monotonic_ns();
    if (now - spool->ticked_at < TICK_MS * NS_PER_MS)
        return;
    spool->ticked_at = now;
    check_room(spool);
    u64 seconds = (now - spool->ready_at) / NS_PER_SECOND;
    /* The cursor goes back to the margin, so that any other message begins its own line. */
    if (spool->progress && spool->ready_at && seconds)
        fprintf(stderr, "%llu:%02llu  %llu samples  %.1f MB  %llu lost\033[K\r",
                (unsigned long long)seconds / 60, (unsigned long long)seconds % 60,
                (unsigned long long)spool->samples, (double)writer_size(spool->writer) / (1 << 20),
                (unsigned long long)losses_total(&spool->losses));
}

/* Pid 0 is the idle task, or a process outside our pid namespace. A thread in its last moments has
 * pid -1, whichever namespace it was in. */
static bool is_foreign(const struct spool *spool, const struct record *record)
{
    if (!record->time || record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_THROTTLE)
        return false;
    pid_t pid = record_who(record).pid;
    bool unwanted = pid == -1 || (spool->only.pids.count && !pids_has(&spool->only.pids, pid));
    return pid == 0 || (unwanted && record->type == PERF_RECORD_SAMPLE);
}

static void keep(struct spool *spool, const struct record *record)
{
    if (record->type == RECORD_FINISHED_ROUND || record->type == RECORD_FINISHED_INIT) {
        become_ready(spool);
        tick(spool);
    }
    if (++spool->unstepped == RECORDS_PER_STEP || record->type == RECORD_FINISHED_ROUND)
        roll(spool, STEP_RECORDS);
    if (writer_size(spool->writer) + record->size > spool->max_size)
        roll(spool, SIZE_MAX);
    if (spool->full || is_foreign(spool, record))
        return;
    if (writer_size(spool->writer) + record->size > spool->max_size) {
        reach_limit(spool, "max-size", "it reached its size limit",
                    "raise --max-size, or lower --rate");
        return;
    }
    writer_record(spool->writer, record);
    rolling_note(&spool->rolling, record);
    spool->samples += record->type == PERF_RECORD_SAMPLE;
    losses_add(&spool->losses, record);
    if (writer_size(spool->writer) - spool->checked_size >= ROOM_CHECK_BYTES)
        check_room(spool);
}

/* A full disk ends the recording as a limit does. Any other failure to write is an error. */
static int check_writes(struct spool *spool, struct error *err)
{
    int status = writer_flush(spool->writer, err);
    if (status != -ENOSPC && status != -EDQUOT && status != -EFBIG)
        return status;
    if (ftruncate(spool->fd, (off_t)writer_size(spool->writer)) < 0)
        return status;
    run_out_of_room(spool);
    return 0;
}

static int pass_on(struct spool *spool, const struct record *record, struct error *err)
{
    if (record)
        writer_record(spool->passed, record);
    bool is_due = !record || record->type >= RECORD_USER_START || writer_failed(spool->passed);
    return is_due ? writer_flush(spool->passed, err) : 0;
}

static int copy(struct spool *spool, struct error *err)
{
    struct record record;
    int status;
    while ((status = reader_next(spool->reader, &record, err)) > 0) {
        int passed =
            spool->passed ? pass_on(spool, status == READ_RECORD ? &record : NULL, err) : 0;
        if (passed < 0)
            return passed;
        if (status == READ_RECORD) {
            keep(spool, &record);
        } else {
            if (is_ready_when_silent(spool))
                become_ready(spool);
            tick(spool);
            roll(spool, STEP_RECORDS);
        }
        if (!spool->full && writer_failed(spool->writer) && (status = check_writes(spool, err)) < 0)
            break;
        if (spool->full && !spool->stop_pid)
            break;
    }
    return status < 0 ? status : check_writes(spool, err);
}

TOOL_MAIN(spool)
{
    struct spool spool = {.max_size = UINT64_MAX, .ready_fd = -1};
    bool passes = false;
    struct error err;

    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_MAX_SIZE)
            spool.max_size = cli_size();
        else if (option == OPTION_KEEP)
            spool.rolling.keep = cli_seconds();
        else if (option == OPTION_PRUNE)
            spool.leftovers.store = optarg;
        else if (option == OPTION_STOP)
            spool.stop_pid = (pid_t)cli_number(1, INT_MAX);
        else if (option == OPTION_READY)
            spool.ready_fd = (int)cli_number(0, INT_MAX);
        else if (option == OPTION_PASS)
            passes = true;
        else if (option == OPTION_PROGRESS)
            spool.progress = isatty(STDERR_FILENO);
        else if (target_option(&spool.only, TARGET_OPTION_PID, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    }
    if (spool.leftovers.store && !spool.rolling.keep)
        cli_misuse("--prune needs --keep");
    spool.rolling.watch = leftovers_see;
    spool.rolling.watcher = &spool.leftovers;
    if (optind != argc - 1)
        cli_misuse("give one file to write");
    if (passes)
        cli_refuse_terminal();
    const char *path = spool.rolling.path = argv[optind++];
    spool.reader = reader_open(cli_input(argc, argv), &err);
    spool.fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (spool.fd < 0) {
        fail_errno(&err, "cannot write '%s'", path);
        reader_close(spool.reader);
        return msg_report(&err);
    }
    signal(SIGXFSZ, SIG_IGN);
    cli_drain_on_interrupt(STDIN_FILENO);
    spool.writer = writer_pipe(spool.fd);
    spool.passed = passes ? writer_pipe(STDOUT_FILENO) : NULL;
    reader_flush_before_waiting(spool.reader, spool.writer);
    reader_set_idle(spool.reader, TICK_MS);

    int status = copy(&spool, &err);
    if (spool.progress)
        fputs("\r\033[K", stderr);
    if (passes)
        status = writer_finish(spool.passed, status, &err);
    else
        printf("%llu\t%llu\t%llu\n", (unsigned long long)spool.samples,
               (unsigned long long)writer_size(spool.writer),
               (unsigned long long)losses_total(&spool.losses));
    reader_close(spool.reader);
    writer_close(spool.writer, NULL);
    leftovers_free(&spool.leftovers);
    rolling_free(&spool.rolling);
    target_free(&spool.only);
    return cli_finish(status < 0 ? msg_report(&err) : 0);
}
