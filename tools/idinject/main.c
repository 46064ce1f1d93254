/* idinject: stamps build-ids on a stream's mappings, and keeps their symbols in the store. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/notes.h"
#include "runtime/elf.h"
#include "symbols/capture/stamp.h"

enum {
    OPTION_STORE = 1,
    OPTION_ROOT,
    OPTION_PID,
    OPTION_IDS_ONLY,
    OPTION_MAX_STORE,
};

static const struct cli cli = {
    .name = "idinject",
    .help =
        "usage: idinject [--store DIR] [--root DIR | --pid PID] [--ids-only] [--max-store SIZE]\n"
        "                [FILE]\n"
        "Stamp a build-id on each mapping in a perf stream, and keep its symbols in the store,\n"
        "so that the names outlive the process, its container and its files.\n"
        "\n"
        "  --store DIR   keep symbols here (default: $PERFPIPE_STORE, else the user's cache)\n"
        "  --root DIR    look for the files under DIR, and not in each process's own root\n"
        "  --pid PID     look for the files in the root of this running process\n"
        "  --ids-only    stamp the ids, and keep no symbols\n"
        "  --max-store SIZE\n"
        "                add at most this much to the store, packed; names come before unwind "
        "data\n"
        "\n"
        "example:\n"
        "  perf record -o - -g --no-buffering -p 4242 | idinject | jitmapmerge | stackfmt\n",
    .options =
        (const struct option[]){
            {"store", required_argument, NULL, OPTION_STORE},
            {"root", required_argument, NULL, OPTION_ROOT},
            {"pid", required_argument, NULL, OPTION_PID},
            {"ids-only", no_argument, NULL, OPTION_IDS_ONLY},
            {"max-store", required_argument, NULL, OPTION_MAX_STORE},
            {0},
        },
};

struct request {
    const char *store;
    const char *root;
    pid_t pid;
    bool ids_only;
    u64 max_store; /* 0 for no limit */
    const char *input;
};

static struct request parse_request(int argc, char **argv)
{
    struct request request = {0};
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_STORE)
            request.store = optarg;
        else if (option == OPTION_ROOT)
            request.root = optarg;
        else if (option == OPTION_PID)
            request.pid = (pid_t)cli_number(1, INT_MAX);
        else if (option == OPTION_MAX_STORE)
            request.max_store = cli_size();
        else
            request.ids_only = true;
    }
    if (request.root && request.pid)
        cli_misuse("give --root or --pid, not both");
    request.input = cli_input(argc, argv);
    cli_refuse_terminal();
    return request;
}

static int open_given_root(const struct request *request, struct gate **root, struct error *err)
{
    if (request->root && !(*root = gate_open_root(request->root, NULL)))
        return fail_errno(err, "cannot open the root '%s'", request->root);
    if (!request->pid || gate_root(*root = gate_open(request->pid)) >= 0)
        return 0;
    int status = fail_errno(err, "cannot open the root of process %d", request->pid);
    error_fix(err, status == -EACCES || status == -EPERM
                       ? "run as that process's user, or as root"
                       : "give a running process of the container, or its files with --root DIR");
    return status;
}

/* A recording is worth more than the names that a full disk has no room for. */
static int report_store_failure(const struct error *err)
{
    const char *notes = getenv("PERFPIPE_NOTES");
    if (!notes || !*notes)
        return msg_report(err);
    char *cause = xformat("some symbols were not kept: %s", err->text);
    note_problem("store-failed", cause, "free some space, then run 'collect merge' on the trace");
    free(cause);
    return 0;
}

static int run(const struct request *request, struct reader *reader, struct stamp_options *options)
{
    struct error err;
    struct writer *writer = writer_pipe(STDOUT_FILENO);
    cli_drain_on_interrupt(reader_fd(reader));
    reader_flush_before_waiting(reader, writer);
    options->copier = request->ids_only ? NULL : copier_new(options->store, request->max_store);

    int status = stamp_stream(reader, writer, options, &err);
    status = writer_finish(writer, status, &err) < 0 ? msg_report(&err) : 0;
    if (options->copier && copier_finish(options->copier, &err) < 0)
        status |= report_store_failure(&err);
    return status;
}

TOOL_MAIN(idinject)
{
    struct request request = parse_request(argc, argv);
    struct error err;
    char *store = store_locate(request.store);
    struct stamp_options options = {.store = store, .pid = request.pid};
    struct reader *reader = NULL;
    signal(SIGXFSZ, SIG_IGN);
    runtime_add_elf_readers();

    int status;
    if (open_given_root(&request, &options.root, &err) < 0 ||
        !(reader = reader_open(request.input, &err)) ||
        (!request.ids_only && store_create(store, &err) < 0))
        status = msg_report(&err);
    else
        status = run(&request, reader, &options);
    reader_close(reader);
    gate_close(options.root);
    free(store);
    return status;
}
