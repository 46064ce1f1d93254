/* recbudget: says what a collector may use under the limits that it runs in. It is kept small,
 * since it runs where there may be no room. */
#include <inttypes.h>

#include "base/cli.h"
#include "base/fields.h"
#include "record/budget/options.h"

enum {
    OPTION_JOBS = 1,
    OPTION_SAVING,
};

static const struct cli cli = {
    .name = "recbudget",
    .help =
        "usage: recbudget [TARGET] [OPTION]...\n"
        "Print what a collector may use under the memory, pid and CPU limits of this cgroup.\n"
        "Where there is no room, name the limit and exit 1.\n"
        "\n"
        "Targets, whose own limits bound the logs that they are made to write:\n" TARGET_HELP "\n"
        "Options:\n" BUDGET_HELP "  --jobs N             processes beside the usual ones\n"
        "  --saving             only an archive is to be written\n"
        "\n"
        "example:\n"
        "  recbudget --pid 1234 --folder /tmp\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            BUDGET_OPTIONS,
            {"jobs", required_argument, NULL, OPTION_JOBS},
            {"saving", no_argument, NULL, OPTION_SAVING},
            {0},
        },
};

static void print_if_set(const char *key, u64 value)
{
    if (value)
        field_print(key, "%" PRIu64, value);
}

TOOL_MAIN(recbudget)
{
    struct budget_request request = {0};
    struct target target = {0};
    struct error err;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_JOBS)
            request.extra_jobs = cli_number(0, 1000);
        else if (option == OPTION_SAVING)
            request.saving_only = true;
        else if (!budget_option(&request, option) &&
                 target_option(&target, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    }
    if (optind < argc)
        cli_misuse("unexpected argument '%s'", argv[optind]);

    struct budget budget;
    int status = target_resolve(&target, &err);
    if (status >= 0)
        status = budget_make(&request, &target, &budget, &err);
    target_free(&target);
    if (status < 0)
        return msg_report(&err);
    print_if_set("backlog", budget.backlog);
    print_if_set("rings", budget.rings);
    print_if_set("store", budget.store);
    print_if_set("logs", budget.logs);
    print_if_set("rate", budget.rate);
    print_if_set("lean", budget.lean);
    print_if_set("watch-saving", budget.watch_saving);
    return cli_finish(0);
}
