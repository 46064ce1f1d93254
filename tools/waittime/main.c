/* waittime: turns a stream's context switches into blocked and runnable time. */
#include <errno.h>
#include <unistd.h>

#include "base/cli.h"
#include "record/waits/filter.h"
#include "stream/writer.h"

enum {
    OPTION_LIVE = 1,
    OPTION_BLOCKED_ONLY,
};

static const struct cli cli = {
    .name = "waittime",
    .help = "usage: waittime [--off-cpu] [--live [TARGET]] [FILE]\n"
            "Turn the context switches of a perf stream into samples of blocked time\n"
            "(" EVENT_BLOCKED ") and of time spent waiting for a CPU (" EVENT_RUNNABLE ").\n"
            "\n"
            "  --off-cpu            keep only blocked time\n"
            "  --live               the recorder is running: also count the threads of TARGET\n"
            "                       that never wake, with stacks from /proc\n"
            "\n"
            "Targets, as given to the recorder:\n" TARGET_HELP "\n"
            "example:\n"
            "  perfrec --pid 1234 --thread-time | waittime --live --pid 1234 |\n"
            "      idinject | stackwalk | stackfmt\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            {"live", no_argument, NULL, OPTION_LIVE},
            {"off-cpu", no_argument, NULL, OPTION_BLOCKED_ONLY},
            {0},
        },
};

/* The stream is worth having even if its target has just gone. */
static void resolve(struct target *target)
{
    struct error err;
    if (target_resolve(target, &err) == 0)
        return;
    msg_warn("%s", err.text);
    target_free(target);
    target->kind = TARGET_PIDS;
}

TOOL_MAIN(waittime)
{
    struct target target = {0};
    bool live = false, off_cpu = false;
    struct error err;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_LIVE)
            live = true;
        else if (option == OPTION_BLOCKED_ONLY)
            off_cpu = true;
        else if (target_option(&target, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    }
    if (!live && target.kind != TARGET_ALL)
        cli_misuse("a target needs --live");
    const char *path = cli_input(argc, argv);
    cli_refuse_terminal();

    struct reader *reader = reader_open(path, &err);
    if (!reader)
        return msg_report(&err);
    struct writer *writer = writer_pipe(STDOUT_FILENO);
    cli_drain_on_interrupt(reader_fd(reader));
    reader_flush_before_waiting(reader, writer);
    if (live)
        resolve(&target);

    int status = waittime_filter(reader, writer, live ? &target : NULL, off_cpu, &err);
    status = writer_finish(writer, status, &err);
    status = status == 0 ? 0 : status == -EPIPE ? 1 : msg_report(&err);
    reader_close(reader);
    target_free(&target);
    return status;
}
