/* jitmapmerge: names JIT code in a perf stream, from perf maps and jitdumps. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cli.h"
#include "runtime/merge/filter.h"
#include "symbols/store/store.h"

enum {
    OPTION_STORE = 1,
    OPTION_CAPTURE,
    OPTION_RESOLVE,
    OPTION_NEWEST,
    OPTION_JIT,
    OPTION_ROOT,
    OPTION_LAUNCHED,
    OPTION_LIST,
};

static const struct cli cli = {
    .name = "jitmapmerge",
    .help = "usage: jitmapmerge [--store DIR] [--capture | --resolve] [--jit PID=FILE]... [FILE]\n"
            "       jitmapmerge --list FILE...\n"
            "Name the JIT code in a perf stream, from its processes' perf maps and jitdumps.\n"
            "\n"
            "  --store DIR      where names are kept (default: $PERFPIPE_STORE, or your cache)\n"
            "  --capture        only copy the logs to the store, and pass the stream on as it is\n"
            "  --resolve        only add the names that an earlier --capture kept\n"
            "  --newest         with --resolve: the newest that the store has is of this stream\n"
            "  --jit PID=FILE   use this log for that process, and look for no other\n"
            "  --root DIR       look for logs under DIR, and not through /proc\n"
            "  --launched LIST  remove these runtimes' logs, of processes that ended unseen\n"
            "  --list           print the logs' symbols as one sorted perf map\n"
            "\n"
            "example:\n"
            "  perf record -g -k mono -p 1234 -o - | idinject | jitmapmerge | stackfmt\n",
    .options =
        (const struct option[]){
            {"store", required_argument, NULL, OPTION_STORE},
            {"capture", no_argument, NULL, OPTION_CAPTURE},
            {"resolve", no_argument, NULL, OPTION_RESOLVE},
            {"newest", no_argument, NULL, OPTION_NEWEST},
            {"jit", required_argument, NULL, OPTION_JIT},
            {"root", required_argument, NULL, OPTION_ROOT},
            {"launched", required_argument, NULL, OPTION_LAUNCHED},
            {"list", no_argument, NULL, OPTION_LIST},
            {0},
        },
};

static struct given_log parse_given(const char *text)
{
    char *end;
    long pid = strtol(text, &end, 10);
    if (pid <= 0 || pid > INT_MAX || *end != '=' || !end[1])
        cli_misuse("option '--jit' takes PID=FILE, not '%s'", text);
    return (struct given_log){.pid = (s32)pid, .path = end + 1};
}

/* A pipe such as <(zcat map.gz) is read as it comes; a FIFO that nobody writes is empty. */
static int open_given(struct given_log *given, struct error *err)
{
    given->fd = strcmp(given->path, "-") == 0
                    ? dup(STDIN_FILENO)
                    : open(given->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    struct stat file;
    if (given->fd < 0 || fstat(given->fd, &file) < 0)
        return fail_errno(err, "cannot open '%s'", given->path);
    if (!S_ISREG(file.st_mode) && !S_ISFIFO(file.st_mode))
        return fail(err, EINVAL, "cannot read '%s': it is not a file", given->path);
    fcntl(given->fd, F_SETFL, 0);
    return 0;
}

/* Each followed process takes up to three. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int run(struct jit_filter_options *options, bool list, struct error *err)
{
    int status = 0;
    allow_many_files();
    for (size_t i = 0; i < options->given_count && status == 0; i++)
        status = open_given(&options->given[i], err);
    struct stat root;
    if (status == 0 && options->root && (stat(options->root, &root) < 0 || !S_ISDIR(root.st_mode)))
        status = fail(err, ENOTDIR, "cannot use '%s' as a root: it is not a folder", options->root);
    if (status < 0 || list)
        return status < 0 ? status : jit_list(options, err);
    char *store = store_locate(options->store);
    options->store = store;
    if (options->capture)
        status = store_create(store, err);
    if (status == 0)
        status = jit_filter(options, err);
    free(store);
    return status;
}

TOOL_MAIN(jitmapmerge)
{
    struct given_log given[argc];
    struct jit_filter_options options = {.given = given};
    bool list = false;
    struct error err;

    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_STORE)
            options.store = optarg;
        else if (option == OPTION_CAPTURE)
            options.capture = true;
        else if (option == OPTION_RESOLVE)
            options.resolve = true;
        else if (option == OPTION_NEWEST)
            options.takes_newest = true;
        else if (option == OPTION_JIT)
            given[options.given_count++] = parse_given(optarg);
        else if (option == OPTION_ROOT)
            options.root = optarg;
        else if (option == OPTION_LAUNCHED)
            options.launched = optarg;
        else
            list = true;
    }
    if (options.capture && options.resolve)
        cli_misuse("give --capture or --resolve, or neither for both");
    if (options.takes_newest && !options.resolve)
        cli_misuse("--newest goes with --resolve");
    if (list) {
        if (options.capture || options.resolve || options.given_count || options.root)
            cli_misuse("--list takes only files");
        if (optind == argc)
            cli_misuse("--list needs a perf map or a jitdump");
        while (optind < argc)
            given[options.given_count++] = (struct given_log){.pid = 1, .path = argv[optind++]};
    } else {
        if (!options.capture && !options.resolve)
            options.capture = options.resolve = true;
        options.input = cli_input(argc, argv);
        cli_refuse_terminal();
    }
    return cli_finish(run(&options, list, &err) < 0 ? msg_report(&err) : 0);
}
