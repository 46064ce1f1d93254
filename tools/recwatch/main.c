/* recwatch: attends a recording until it should end. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "record/budget/options.h"
#include "record/budget/watch.h"
#include "record/options.h"

enum {
    OPTION_OR = 1,
    OPTION_GIVE_WAY,
    OPTION_RINGS,
    OPTION_AUDIT,
    OPTION_SAVING,
};

static const struct cli cli = {
    .name = "recwatch",
    .help =
        "usage: recwatch [TARGET] [OPTION]...\n"
        "Attend the caller's recording until it should end: keep the caller's children inside\n"
        "their budget, and note the kernel's account of the target's time. The status says why it\n"
        "ended: 0 the target, 3 the time, 4 another process or a signal, 5 the budget.\n"
        "\n" TARGET_HELP BUDGET_HELP "  --duration DURATION  end after this long\n"
        "  --or PID             end when PID does; may be repeated\n"
        "  --give-way PID       the recorder, which SIGUSR1 makes cheaper by one step\n"
        "  --rings SIZE         what its rings take\n"
        "  --audit FD           note the account, and write a line to FD once it is open\n"
        "  --saving PID         only attend this job, and end it if memory runs out\n"
        "\n"
        "example:\n"
        "  perfrec --pid 1234 >app.data & recwatch --pid 1234 --give-way $! --max-cpu 2; kill $!\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            BUDGET_OPTIONS,
            OPTION_DURATION,
            {"or", required_argument, NULL, OPTION_OR},
            {"give-way", required_argument, NULL, OPTION_GIVE_WAY},
            {"rings", required_argument, NULL, OPTION_RINGS},
            {"audit", required_argument, NULL, OPTION_AUDIT},
            {"saving", required_argument, NULL, OPTION_SAVING},
            {0},
        },
};

static pid_t add_other(struct watch *watch)
{
    pid_t pid = (pid_t)cli_number(1, PID_LIMIT);
    if (!endings_add(&watch->endings, pid))
        cli_misuse("at most %d other processes are watched", ENDINGS_MAX);
    return pid;
}

TOOL_MAIN(recwatch)
{
    struct watch watch = {.audit_fd = -1};
    struct recorder_options options = {0};
    pid_t saving = 0;
    struct error err;
    watch_catch_signals(&watch);
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_OR)
            add_other(&watch);
        else if (option == OPTION_GIVE_WAY)
            watch.recorder = add_other(&watch);
        else if (option == OPTION_SAVING)
            saving = add_other(&watch);
        else if (option == OPTION_RINGS)
            watch.governor.rings = cli_size();
        else if (option == OPTION_AUDIT)
            watch.audit_fd = (int)cli_number(0, INT_MAX);
        else if (!budget_option(&watch.governor.request, option) &&
                 recorder_option(&options, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    }
    if (optind < argc)
        cli_misuse("unexpected argument '%s'", argv[optind]);

    endings_begin(&watch.endings, &options.target, options.duration_ns);
    enum watch_end end = saving ? watch_saving(&watch, saving) : watch_recording(&watch);
    target_free(&options.target);
    return cli_finish((int)end);
}
