/* memheld: works out which of a recording's allocations were never freed. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cli.h"
#include "stream/memory/ledger.h"
#include "stream/reader.h"
#include "stream/sample.h"
#include "stream/writer.h"

static const struct cli cli = {
    .name = "memheld",
    .help = "usage: memheld FILE >STREAM\n"
            "Copy a recording of memrec's, and add a sample of '" EVENT_HELD "' for each\n"
            "allocation that was not freed by its end.\n"
            "\n"
            "example:\n"
            "  memrec --pid 1234 --duration 5 | idinject | stackwalk >memory.data\n"
            "  memheld memory.data | stackfmt\n",
    .options = (const struct option[]){{0}},
};

static void add_held(struct writer *writer, const struct stream_header *header,
                     const struct record *allocation, u64 bytes)
{
    struct sample sample;
    struct buf encoded = {0};
    for (size_t i = 0; i < header->event_count; i++) {
        const struct stream_event *event = header->events[i];
        if (strcmp(event->name, EVENT_HELD) != 0 || !event->id_count ||
            !sample_parse(allocation, &sample))
            continue;
        sample.who.id = event->ids[0];
        sample.period = bytes;
        if (sample_encode(&encoded, &event->attr, &sample))
            writer_bytes(writer, encoded.data, encoded.size);
        break;
    }
    buf_free(&encoded);
}

/* Objects come later than their round, so with them a round must be as long as they may be late. */
static bool is_early_round(const struct memory_ledger *ledger, const struct record *record,
                           u64 *latest, u64 *due)
{
    *latest = MAX(*latest, record->time);
    if (record->type != RECORD_FINISHED_ROUND || !ledger->objects)
        return false;
    if (*latest < *due)
        return true;
    *due = *latest + OBJECTS_DELAY_MAX;
    return false;
}

/* The first pass has no writer, and fills the ledger. */
static int pass(const char *path, struct memory_ledger *ledger, struct writer *writer,
                struct error *err)
{
    struct reader *reader = reader_open(path, err);
    if (!reader)
        return -EIO;
    reader_sort(reader);
    if (writer)
        reader_set_quiet(reader);
    struct record record;
    struct change change;
    const struct stream_header *header = reader_header(reader);
    int status;
    for (u64 number = 0, latest = 0, round_due = 0;
         (status = reader_next(reader, &record, err)) > 0;) {
        if (!writer) {
            memory_ledger_apply(ledger, &record);
            continue;
        }
        if (!change_parse(&record, &change) && !record_is_of(&record, EVENT_HELD) &&
            !memory_ledger_supersedes(ledger, &record) &&
            !is_early_round(ledger, &record, &latest, &round_due))
            writer_record(writer, &record);
        const struct map_slot *held =
            record_is_of_block(&record) ? map_find(&ledger->held_by_number, ++number) : NULL;
        if (held && held->number)
            add_held(writer, header, &record, held->number);
    }
    for (size_t i = 0; i < header->event_count; i++)
        ledger->has_faults |= strcmp(header->events[i]->name, EVENT_GROWN) == 0;
    reader_close(reader);
    return status;
}

TOOL_MAIN(memheld)
{
    while (cli_next(&cli, argc, argv) != -1)
        continue;
    cli_refuse_terminal();
    const char *path = cli_input(argc, argv);
    struct stat info;
    if (!path || (stat(path, &info) == 0 && S_ISFIFO(info.st_mode)))
        cli_misuse("give a file, and no pipe: the recording is read twice");

    struct error err;
    struct memory_ledger ledger = {0};
    int status = pass(path, &ledger, NULL, &err);
    if (status == 0) {
        memory_ledger_close(&ledger);
        memory_ledger_note(&ledger);
        struct writer *writer = writer_pipe(STDOUT_FILENO);
        status = writer_finish(writer, pass(path, &ledger, writer, &err), &err);
    }
    memory_ledger_free(&ledger);
    return status == 0 ? 0 : status == -EPIPE ? 1 : msg_report(&err);
}
