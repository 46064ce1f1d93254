/* rectrigger: says when a target crosses a line. */
#include <stdio.h>
#include <string.h>

#include "base/cli.h"
#include "base/fields.h"
#include "base/units.h"
#include "record/trigger/trigger.h"

enum {
    OPTION_TRIGGER = 1,
    OPTION_KEEP,
    OPTION_AFTER,
    OPTION_REPEAT,
    OPTION_OR,
    OPTION_CHECK,
    /* An archive may have to wait for the one before it. */
    SLACK_SECONDS = 3,
    SLACK_PARTS = 10,
};

static const struct cli cli = {
    .name = "rectrigger",
    .help =
        "usage: rectrigger [TARGET] --trigger CONDITION... [OPTION]...\n"
        "Print 'fired' when the target crosses a line, and 'due' some time after that.\n"
        "The status is 3 if the target ended and nothing fired.\n"
        "\n" TARGET_HELP
        "  --trigger CONDITION  cpu=PERCENT (of one core), rss=SIZE, throttled=PERCENT or exit\n"
        "  --keep DURATION      how long before a firing its stretch begins (30s)\n"
        "  --after DURATION     how long after it the stretch is due (5s)\n"
        "  --repeat N|forever   end after this many (1)\n"
        "  --or PID             end when PID does\n"
        "  --check              only print how much a recording must hold for this\n"
        "\n"
        "example:\n"
        "  rectrigger --pid 1234 --trigger rss=2G --after 0 && gcore 1234\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            {"trigger", required_argument, NULL, OPTION_TRIGGER},
            {"keep", required_argument, NULL, OPTION_KEEP},
            {"after", required_argument, NULL, OPTION_AFTER},
            {"repeat", required_argument, NULL, OPTION_REPEAT},
            {"or", required_argument, NULL, OPTION_OR},
            {"check", no_argument, NULL, OPTION_CHECK},
            {0},
        },
};

static int take_option(struct triggers *triggers, struct target *target, int option,
                       struct error *err)
{
    if (option == OPTION_TRIGGER)
        return triggers_add(triggers, optarg, err);
    if (option == OPTION_KEEP)
        triggers->before_ns = cli_seconds();
    else if (option == OPTION_REPEAT)
        triggers->repeat = strcmp(optarg, "forever") == 0 ? 0 : cli_number(1, INT32_MAX);
    else if (option != OPTION_AFTER)
        return target_option(target, option, optarg, err);
    else if (!parse_duration(optarg, &triggers->after_ns))
        cli_misuse("bad --after '%s': not a duration such as 5s or 2m", optarg);
    return 0;
}

static int print_hold(const struct triggers *triggers, struct target *target, struct error *err)
{
    if (target_resolve(target, err) < 0 || triggers_check(triggers, target, err) < 0)
        return msg_report(err);
    double seconds = ((double)triggers->before_ns + (double)triggers->after_ns) / NS_PER_SECOND;
    printf("%.3f\n", seconds + seconds / SLACK_PARTS + SLACK_SECONDS);
    return 0;
}

TOOL_MAIN(rectrigger)
{
    struct triggers triggers = {
        .before_ns = 30 * NS_PER_SECOND, .after_ns = 5 * NS_PER_SECOND, .repeat = 1};
    struct endings endings = {0};
    struct target target = {0};
    struct error err;
    bool check = false;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_CHECK)
            check = true;
        else if (option == OPTION_OR)
            endings_add(&endings, (pid_t)cli_number(1, PID_LIMIT));
        else if (take_option(&triggers, &target, option, &err) < 0)
            cli_misuse("%s", err.text);
    }
    if (optind < argc)
        cli_misuse("unexpected argument '%s'", argv[optind]);
    if (!triggers.count)
        cli_misuse("give a --trigger, such as cpu=80");

    int status;
    if (check) {
        status = print_hold(&triggers, &target, &err);
    } else {
        endings_begin(&endings, &target, 0);
        status = triggers_watch(&triggers, &endings) ? 0 : 3;
    }
    target_free(&target);
    return cli_finish(status);
}
