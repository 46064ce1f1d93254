/* dotnetfmt: prints a nettrace as a summary or as lines, or mends one that was cut short. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/notes.h"
#include "base/text.h"
#include "runtime/dotnet/nettrace/print.h"
#include "runtime/dotnet/nettrace/summary.h"

static const struct cli cli = {
    .name = "dotnetfmt",
    .help = "usage: dotnetfmt [--format FORMAT] [FILE]...\n"
            "Print the .NET events of a nettrace.\n"
            "\n"
            "  --format summary   collections, GC pauses and exceptions (the default)\n"
            "  --format events    a line for each event, as it arrives\n"
            "  --format nettrace  the file's whole blocks, properly ended\n"
            "\n"
            "example:\n"
            "  dotnetrec --pid 1234 --duration 10 | dotnetfmt\n",
    .options = (const struct option[]){{"format", required_argument, NULL, 'f'}, {0}},
};

enum format {
    FORMAT_SUMMARY,
    FORMAT_EVENTS,
    FORMAT_NETTRACE,
};

struct reading {
    enum format format;
    const char *name;
    struct blocks blocks;
    struct events events;
    struct summary summary;
    struct buf out;
    bool begun;
    bool ended;
};

static enum format parse_format(const char *name)
{
    static const char *const names[] = {"summary", "events", "nettrace"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (enum format)i;
    cli_misuse("unknown format '%s': not summary, events or nettrace", name);
}

/* The file has the pid inside the process's namespace. Our name for it has the recorder's. */
static u32 pid_of(const struct reading *reading)
{
    const char *leaf = path_leaf(reading->name);
    unsigned long pid = starts_with(leaf, "dotnet-") ? strtoul(strchr(leaf, '-') + 1, NULL, 10) : 0;
    return pid && pid <= INT32_MAX ? (u32)pid : reading->events.pid;
}

static bool flush_output(struct buf *out)
{
    if (out->size)
        fwrite(out->data, 1, out->size, stdout);
    out->size = 0;
    return fflush(stdout) == 0 && !ferror(stdout);
}

static int take_blocks(struct reading *reading, struct error *err)
{
    struct block block;
    int status;
    while ((status = blocks_next(&reading->blocks, &block, err)) > 0 &&
           (status = events_decode(&reading->events, &block, err)) == 0) {
        reading->begun = true;
        reading->ended = block.kind == BLOCK_END;
        if (reading->format == FORMAT_SUMMARY)
            summary_add(&reading->summary, &reading->events);
        else if (reading->format == FORMAT_EVENTS)
            events_print(&reading->events, pid_of(reading), &reading->out);
        else
            buf_add(&reading->out, block.data, block.size);
    }
    return status;
}

static int read_blocks(struct reading *reading, int fd, struct error *err)
{
    int status = 0;
    for (ssize_t got = 1; got && !status && !reading->ended && flush_output(&reading->out);) {
        got = blocks_fill(&reading->blocks, fd);
        status = got < 0 && errno != EINTR ? fail(err, errno, "%s", strerror(errno))
                                           : take_blocks(reading, err);
    }
    if (status == 0 && !reading->begun && !ferror(stdout))
        return fail(err, ENODATA, "it is empty, or ends within its header");
    return status;
}

static void finish_output(struct reading *reading)
{
    if (reading->format == FORMAT_SUMMARY)
        summary_print(&reading->summary, &reading->events, pid_of(reading), &reading->out);
    if (reading->format == FORMAT_NETTRACE && !reading->ended)
        buf_u8(&reading->out, NETTRACE_END_TAG);
    if (!flush_output(&reading->out) || !reading->events.lost || reading->format == FORMAT_SUMMARY)
        return;
    char *cause = xformat("%" PRIu64 " .NET events of process %u were lost: its buffer was full",
                          reading->events.lost, pid_of(reading));
    note_problem("dotnet-lost", cause, "choose fewer events, as the set gc-collect does");
    free(cause);
}

static int format_file(const char *path, enum format format)
{
    struct reading reading = {.format = format, .name = path ? path : "stdin"};
    struct error err;
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (!path)
        cli_drain_on_interrupt(fd);
    int status =
        fd < 0 ? fail(&err, errno, "%s", strerror(errno)) : read_blocks(&reading, fd, &err);
    if (reading.begun)
        finish_output(&reading);
    if (status < 0) {
        msg_error("cannot read '%s': %s", reading.name, err.text);
        if (*err.fix)
            msg_fix("%s", err.fix);
    } else if (!reading.ended && format != FORMAT_NETTRACE && !ferror(stdout)) {
        msg_warn("'%s' is cut short: only its whole blocks were read", reading.name);
    }
    if (path && fd >= 0)
        close(fd);
    buf_free(&reading.out);
    summary_free(&reading.summary);
    events_free(&reading.events);
    blocks_free(&reading.blocks);
    return status < 0;
}

TOOL_MAIN(dotnetfmt)
{
    enum format format = FORMAT_SUMMARY;
    while (cli_next(&cli, argc, argv) != -1)
        format = parse_format(optarg);
    if (format == FORMAT_NETTRACE)
        cli_refuse_terminal();
    if (format == FORMAT_NETTRACE || argc - optind <= 1)
        return cli_finish(format_file(cli_input(argc, argv), format));

    int status = 0;
    for (int i = optind; i < argc; i++) {
        if (i > optind && format == FORMAT_SUMMARY)
            putchar('\n');
        status |= format_file(argv[i], format);
    }
    return cli_finish(status);
}
