/* stackwalk: turns stack snapshots into call chains. */
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "runtime/walk/stage.h"
#include "symbols/store/store.h"

static const struct option options[] = {
    {"store", required_argument, NULL, 's'},
    {0},
};

static const struct cli cli = {
    .name = "stackwalk",
    .options = options,
    .help = "usage: stackwalk [--store DIR] [FILE]\n"
            "Turn the stack snapshots of a perf stream into call chains, and drop the raw stack\n"
            "bytes and registers. A stream with no snapshots passes through.\n"
            "\n"
            "  --store DIR   the store that idinject filled (default: $PERFPIPE_STORE)\n"
            "\n"
            "example:\n"
            "  perf record -o - --call-graph dwarf -p 4242 | idinject | stackwalk | stackfmt\n",
};

TOOL_MAIN(stackwalk)
{
    const char *store_option = NULL;
    while (cli_next(&cli, argc, argv) != -1)
        store_option = optarg;
    const char *path = cli_input(argc, argv);
    cli_refuse_terminal();

    struct error err;
    struct reader *reader = reader_open(path, &err);
    if (!reader)
        return msg_report(&err);
    struct writer *writer = writer_pipe(STDOUT_FILENO);
    cli_drain_on_interrupt(reader_fd(reader));
    reader_flush_before_waiting(reader, writer);

    char *store = store_locate(store_option);
    int status = stackwalk_stream(reader, writer, store, &err);
    status = writer_finish(writer, status, &err) < 0 ? msg_report(&err) : 0;
    reader_close(reader);
    free(store);
    return status;
}
