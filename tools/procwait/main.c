/* procwait: waits for the first of several endings, which POSIX sh cannot do. */
#include <inttypes.h>
#include <stdio.h>

#include "base/cli.h"
#include "os/endings.h"
#include "record/options.h"

enum {
    OPTION_OR = 1,
    OPTION_THEN_STOP,
    OPTION_RESUME,
    OPTION_START_TIME,
    STATUS_TIME_UP = 3,
    STATUS_OTHER_ENDED = 4,
};

static const struct cli cli = {
    .name = "procwait",
    .help = "usage: procwait [TARGET] [OPTION]...\n"
            "Wait until the target has ended. It need not be a child of the caller.\n"
            "\n"
            "  --pid PID[,PID]...   all of these processes\n"
            "  --cgroup DIR         this cgroup, which ends when it is removed\n"
            "  --container ID       this container; a prefix will do\n"
            "  --duration DURATION  give up after this long, with status 3\n"
            "  --or PID             give up when PID ends, with status 4; may be repeated\n"
            "  --then-stop PID      send PID a SIGTERM if the target ends before it does\n"
            "  --resume             meanwhile, keep the pids and their descendants from being "
            "suspended\n"
            "  --start-time         do not wait: print when the pid started, if it still runs\n"
            "\n"
            "example:\n"
            "  procwait --pid 1234 --duration 60 && echo gone\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            OPTION_DURATION,
            {"or", required_argument, NULL, OPTION_OR},
            {"then-stop", required_argument, NULL, OPTION_THEN_STOP},
            {"resume", no_argument, NULL, OPTION_RESUME},
            {"start-time", no_argument, NULL, OPTION_START_TIME},
            {0},
        },
};

static void print_start(const struct target *target)
{
    struct proc_stat stat;
    if (proc_stat(target->pids.items[0], &stat) == 0 && proc_stat_alive(&stat))
        printf("%" PRIu64 "\n", stat.start_ticks);
}

/* A process that was suspended, as by Ctrl-Z, would neither act on its signal nor end. */
static int wait_for(struct endings *endings, bool resume)
{
    static const int statuses[] = {
        [ENDING_TIME] = STATUS_TIME_UP, [ENDING_OTHER] = STATUS_OTHER_ENDED};
    enum ending ending;
    while ((ending = endings_check(endings)) == ENDING_NONE) {
        for (size_t i = 0; resume && i < endings->target->pids.count; i++)
            signal_tree(endings->target->pids.items[i], SIGCONT);
        endings_pause(endings, (resume ? 1 : 5) * NS_PER_SECOND, NULL);
    }
    return statuses[ending];
}

TOOL_MAIN(procwait)
{
    struct recorder_options options = {0};
    struct endings endings = {0};
    pid_t dependent = 0;
    bool resume = false, only_start = false;
    struct error err;

    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_OR || option == OPTION_THEN_STOP) {
            pid_t pid = (pid_t)cli_number(1, PID_LIMIT);
            dependent = option == OPTION_THEN_STOP ? pid : dependent;
            if (!endings_add(&endings, pid))
                cli_misuse("at most %d other processes are watched", ENDINGS_MAX);
        } else if (option == OPTION_RESUME) {
            resume = true;
        } else if (option == OPTION_START_TIME) {
            only_start = true;
        } else if (recorder_option(&options, option, optarg, &err) < 0) {
            cli_misuse("%s", err.text);
        }
    }
    if (optind < argc)
        cli_misuse("unexpected argument '%s'", argv[optind]);
    if (options.target.kind == TARGET_ALL && !endings.other_count && !options.duration_ns)
        cli_misuse("nothing to wait for");
    if (only_start && options.target.pids.count != 1)
        cli_misuse("--start-time needs one --pid");

    int status = 0;
    if (only_start) {
        print_start(&options.target);
    } else {
        endings_begin(&endings, &options.target, options.duration_ns);
        status = wait_for(&endings, resume);
    }
    if (status == 0 && dependent)
        kill(dependent, SIGTERM);
    target_free(&options.target);
    return cli_finish(status);
}
