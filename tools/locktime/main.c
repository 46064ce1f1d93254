/* locktime: keeps the waits for locks, and joins each to the stack of the lock's holder. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "record/locks/filter.h"
#include "symbols/store/store.h"

enum {
    OPTION_STORE = 1,
};

static const struct cli cli = {
    .name = "locktime",
    .help = "usage: locktime [--store DIR] [FILE]\n"
            "Turn the blocked time of a walked and named perf stream into samples of time spent\n"
            "waiting for a lock (" EVENT_LOCKED "), each with the stack that released it.\n"
            "\n"
            "  --store DIR          the store that idinject filled (default: $PERFPIPE_STORE)\n"
            "\n"
            "example:\n"
            "  offcpurec --locks --pid 1234 | idinject | stackwalk | locktime | stackfmt\n",
    .options =
        (const struct option[]){
            {"store", required_argument, NULL, OPTION_STORE},
            {0},
        },
};

TOOL_MAIN(locktime)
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
    char *store = store_locate(store_option);
    int status = locktime_filter(reader, writer, store, &err);
    status = writer_finish(writer, status, &err);
    reader_close(reader);
    free(store);
    return status == 0 ? 0 : status == -EPIPE ? 1 : msg_report(&err);
}
