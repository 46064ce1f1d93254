/* recplan: chooses the recorder, and prints how to run it. */
#include <inttypes.h>

#include "base/cli.h"
#include "record/plan/doctor.h"

enum option_id {
    ASK_PLAN,
    ASK_RECORDERS,
    ASK_THREADS,
    ASK_CHOICE,
    ASK_FINDINGS,
    ASK_JSON,
    OPTION_RECORDER,
    OPTION_ALSO,
    OPTION_COMMAND,
    OPTION_FAILED,
    OPTION_BECAUSE,
    OPTION_MAX_RINGS,
    OPTION_MAX_RATE,
};

static const struct cli cli = {
    .name = "recplan",
    .help =
        "usage: recplan [TARGET] [OPTION]...\n"
        "Try the recorders, and print how to run the one that gives the truest profile here, as\n"
        "lines of a key and its values between tabs.\n"
        "\n" TARGET_HELP "  --recorder WHICH     auto, or the one to use\n"
        "  --event EVENT, --rate HZ, --stacks MODE, --buffer-size SIZE, --thread-time, --off-cpu\n"
        "                       as for perfrec\n"
        "  --locks              as for offcpurec\n"
        "  --memory             record memory, with memrec\n"
        "  --max-slowdown PERCENT, --no-wake\n"
        "                       as for memrec\n"
        "  --also EVENTS        sample these as well, if a recorder can\n"
        "  --command PROGRAM    what the target is about to run\n"
        "  --failed WHICH       leave this one out; may be repeated\n"
        "  --because TEXT       why it failed\n"
        "  --max-rings SIZE     the budget for the kernel's rings\n"
        "  --max-rate HZ        the budget for samples\n"
        "\n"
        "Instead of the plan:\n"
        "  --recorders          what --recorder takes\n"
        "  --threads            the target's threads, as a count, a sum and the highest id\n"
        "  --choice             only the recorder and the event\n"
        "  --findings           whether each recorder works here\n"
        "  --json               the findings on stdin, and the choice, as JSON\n"
        "\n"
        "example:\n"
        "  recplan --pid 1234 --thread-time\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            OPTION_EVENT,
            OPTION_RATE,
            OPTION_STACKS,
            OPTION_BUFFER_SIZE,
            OPTION_THREAD_TIME,
            OPTION_OFF_CPU,
            OPTION_LOCKS,
            OPTION_MEMORY,
            OPTION_MAX_SLOWDOWN,
            OPTION_NO_WAKE,
            {"recorder", required_argument, NULL, OPTION_RECORDER},
            {"also", required_argument, NULL, OPTION_ALSO},
            {"command", required_argument, NULL, OPTION_COMMAND},
            {"failed", required_argument, NULL, OPTION_FAILED},
            {"because", required_argument, NULL, OPTION_BECAUSE},
            {"max-rings", required_argument, NULL, OPTION_MAX_RINGS},
            {"max-rate", required_argument, NULL, OPTION_MAX_RATE},
            {"recorders", no_argument, NULL, ASK_RECORDERS},
            {"threads", no_argument, NULL, ASK_THREADS},
            {"choice", no_argument, NULL, ASK_CHOICE},
            {"findings", no_argument, NULL, ASK_FINDINGS},
            {"json", no_argument, NULL, ASK_JSON},
            {0},
        },
};

static void take_option(struct plan *plan, int option)
{
    struct error err;
    if (option == OPTION_RECORDER) {
        plan->wanted = recorder_named(optarg);
        if (plan->wanted ? plan->wanted->only_by_mode : strcmp(optarg, "auto") != 0)
            cli_misuse("unknown recorder '%s': see --recorders", optarg);
    } else if (option == OPTION_ALSO) {
        plan->more_events = optarg;
    } else if (option == OPTION_COMMAND) {
        plan->launched = optarg;
    } else if (option == OPTION_FAILED) {
        words_add(&plan->failed, "%s", optarg);
    } else if (option == OPTION_BECAUSE) {
        plan->failure = optarg;
    } else if (option == OPTION_MAX_RINGS) {
        plan->rings_most = cli_size();
    } else if (option == OPTION_MAX_RATE) {
        plan->rate_most = cli_number(1, UINT64_MAX);
    } else if (option == RECORDER_BUFFER_SIZE) {
        /* perf takes smaller rings than perfrec, which refuses them itself. */
        plan->asked.buffer_size = cli_size();
    } else if (recorder_option(&plan->asked, option, optarg, &err) < 0) {
        cli_misuse("%s", err.text);
    }
}

static void print_recorders(void)
{
    puts("auto");
    for (const struct recorder *const *row = recorders; *row; row++)
        if (!(*row)->only_by_mode)
            puts((*row)->name);
}

static void print_threads(const struct target *target)
{
    struct pids members = {0}, threads = {0};
    target_members(target, &members);
    for (size_t i = 0; i < members.count; i++)
        proc_threads(members.items[i], &threads);
    pids_sort(&threads);
    u64 sum = 0;
    for (size_t i = 0; i < threads.count; i++)
        sum += (u64)threads.items[i];
    printf("%zu %" PRIu64 " %d\n", threads.count, sum,
           threads.count ? threads.items[threads.count - 1] : 0);
    pids_free(&threads);
    pids_free(&members);
}

static int answer(struct plan *plan, enum option_id question)
{
    struct error err;
    if (target_resolve(&plan->asked.target, &err) < 0)
        return msg_report(&err);
    if (question == ASK_RECORDERS)
        print_recorders();
    else if (question == ASK_THREADS)
        print_threads(&plan->asked.target);
    else if (question == ASK_FINDINGS)
        doctor_print_findings(plan);
    if (question == ASK_RECORDERS || question == ASK_THREADS || question == ASK_FINDINGS)
        return 0;

    plan->quiet = question != ASK_PLAN;
    bool chosen = plan_choose(plan);
    if (question == ASK_JSON)
        doctor_print_json(plan, stdin);
    else if (chosen && question == ASK_CHOICE)
        printf("%s\t%s\n", plan->recorder->name, plan->event);
    else if (chosen && plan_print(plan, &err) < 0)
        return msg_report(&err);
    return !chosen;
}

TOOL_MAIN(recplan)
{
    struct plan plan = {0};
    enum option_id question = ASK_PLAN;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option <= ASK_JSON)
            question = (enum option_id)option;
        else
            take_option(&plan, option);
    }
    if (optind < argc)
        cli_misuse("unexpected argument '%s'", argv[optind]);
    if (plan.asked.memory && plan.wanted)
        cli_misuse("--memory has a recorder of its own: leave out --recorder");
    int status = answer(&plan, question);
    plan_free(&plan);
    return cli_finish(status);
}
