/* perfdrain: keeps a live recorder's pipe empty, so that a slow reader costs it no records. */
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/file.h"
#include "record/perf/selection.h"
#include "record/session.h"
#include "stream/outlet.h"
#include "stream/reader.h"
#include "stream/sample.h"
#include "stream/sideband.h"

enum {
    BATCH_MS = 20, /* without this, each sample would wake every later stage */
    BATCH_SIZE = 256 << 10,
    IDLE_MS = 5,
};

static const struct cli cli = {
    .name = "perfdrain",
    .options =
        (const struct option[]){{"process", required_argument, NULL, TARGET_OPTION_PROCESS},
                                {"no-children", no_argument, NULL, TARGET_OPTION_NO_CHILDREN},
                                {0}},
    .help =
        "usage: perfdrain [OPTION]... [FILE]\n"
        "Read a live perf stream as fast as it comes, and hold what the next stage cannot\n"
        "take yet. Past 32 MB drop samples, count them as lost, and keep every other record.\n"
        "\n"
        "  --process NAME,...   keep only these processes and their descendants; later ones join\n"
        "  --no-children        leave the descendants out\n"
        "\n"
        "example:\n"
        "  perf record -o - -g --no-buffering -p 4242 | perfdrain | idinject | stackfmt\n",
};

struct drain {
    struct outlet outlet;
    struct selection selection;
    bool live;
    bool urgent; /* a mapping is held, whose process may soon be gone */
    u64 released_at;
    u64 dropped;
    const struct stream_event *dropped_event;
    struct sample_id dropped_who;
};

static void report_dropped(struct drain *drain)
{
    if (drain->dropped)
        lost_encode(&drain->outlet.bytes, &drain->dropped_event->attr, &drain->dropped_who,
                    drain->dropped);
    drain->dropped = 0;
}

static void release(struct drain *drain)
{
    outlet_release(&drain->outlet);
    drain->urgent = false;
    drain->released_at = monotonic_ns();
}

/* The kernel pads each snapshot to its full size, however little of it is stack. */
static bool put_without_padding(struct buf *out, const struct record *record)
{
    const struct perf_event_attr *attr = &record->event->attr;
    struct sample sample;
    return (attr->sample_type & PERF_SAMPLE_STACK_USER) && sample_parse(record, &sample) &&
           sample_encode(out, attr, &sample);
}

static void take_sample(struct drain *drain, const struct record *record)
{
    if (drain->live && outlet_is_congested(&drain->outlet)) {
        drain->dropped++;
        drain->dropped_event = record->event;
        drain->dropped_who = record_who(record);
    } else if (!put_without_padding(&drain->outlet.bytes, record)) {
        buf_add(&drain->outlet.bytes, record->data, record->size);
    }
}

static void take(struct drain *drain, const struct record *record)
{
    struct outlet *outlet = &drain->outlet;
    bool ends_round = record->type == RECORD_FINISHED_ROUND;
    if (drain->selection.members.target->named &&
        !selection_keeps(&drain->selection, record, &outlet->bytes))
        return;
    if (ends_round)
        report_dropped(drain);
    if (record->type == PERF_RECORD_SAMPLE)
        take_sample(drain, record);
    else
        buf_add(&outlet->bytes, record->data, record->size);
    drain->urgent |= record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;

    if (outlet->bytes.size - outlet->released >= BATCH_SIZE ||
        (ends_round && (drain->urgent || outlet_is_blocked(outlet) ||
                        monotonic_ns() - drain->released_at >= BATCH_MS * NS_PER_MS)))
        release(drain);
}

/* The records that are never dropped must not take all memory either. */
static void wait_for_room(struct drain *drain)
{
    struct outlet *outlet = &drain->outlet;
    size_t most = drain->live ? 2 * backlog_limit(OUTLET_BACKLOG_LIMIT) : 2 * BATCH_SIZE;
    while (outlet_backlog(outlet) > most && !outlet->error) {
        poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        release(drain);
    }
}

static int pass_on(struct drain *drain, struct reader *reader, struct error *err)
{
    struct outlet *outlet = &drain->outlet;
    struct record record;
    int status = reader_next(reader, &record, err);
    int opened = status < 0 ? status : outlet_open(outlet, err);
    if (opened < 0)
        return opened;
    /* Only now, since a file that comes through a pipe is copied to one that can seek. */
    struct stat input;
    drain->live = fstat(reader_fd(reader), &input) == 0 && !S_ISREG(input.st_mode);
    for (; status > 0 && !outlet->error; status = reader_next(reader, &record, err)) {
        if (status == READ_IDLE)
            release(drain);
        else
            take(drain, &record);
        wait_for_room(drain);
        reader_set_idle(reader, outlet_backlog(outlet) ? IDLE_MS : 0);
    }
    report_dropped(drain);
    int closed = outlet_close(outlet, status < 0 ? NULL : err);
    return status < 0 ? status : closed;
}

TOOL_MAIN(perfdrain)
{
    struct target target = {0};
    struct error err;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;)
        if (target_option(&target, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    const char *path = cli_input(argc, argv);
    cli_refuse_terminal();

    struct reader *reader = reader_open(path, &err);
    if (!reader)
        return msg_report(&err);
    cli_drain_on_interrupt(reader_fd(reader));
    deepen_pipe(reader_fd(reader));
    session_hurry();
    struct drain drain = {.selection.members.target = &target};
    int status = pass_on(&drain, reader, &err);
    selection_free(&drain.selection);
    target_free(&target);
    reader_close(reader);
    return status < 0 ? msg_report(&err) : 0;
}
