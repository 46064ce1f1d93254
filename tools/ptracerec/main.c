/* ptracerec: records where perf_event_open is denied. */
#include <stdio.h>

#include "base/cli.h"
#include "record/ptrace/refusal.h"
#include "record/ptrace/sampler.h"

enum {
    OPTION_PROBE = 1,
    DEFAULT_RATE = 99,
    RATE_MAX = 1000, /* each sample stops a thread for tens of microseconds */
};

static const struct cli cli = {
    .name = "ptracerec",
    .help = "usage: ptracerec [OPTION]...\n"
            "Sample running threads with ptrace, where perf_event_open is denied, and write a\n"
            "perf stream until Ctrl-C. With no target: every process that it may trace.\n"
            "\n" TARGET_HELP "  --rate HZ            samples a second per thread, up to 1000 (99)\n"
            "  --event EVENT        cpu-clock or task-clock: it can sample nothing but time\n"
            "  --stacks MODE        auto or dwarf for snapshots, fp for frame pointers alone\n"
            "  --snapshot-size SIZE the most stack in a sample, 512 to 32k; without it, 56k\n"
            "  --duration SECONDS   stop after this long\n"
            "  --thread-time        also record the time that threads are blocked or runnable\n"
            "  --off-cpu            record only the time that they are blocked\n"
            "  --probe              only say why the target cannot be traced, if it cannot\n"
            "\n"
            "example:\n"
            "  ptracerec --pid 4242 --duration 10 | idinject | stackwalk | stackfmt\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            OPTION_RATE,
            OPTION_EVENT,
            OPTION_STACKS,
            OPTION_SNAPSHOT_SIZE,
            OPTION_DURATION,
            OPTION_THREAD_TIME,
            OPTION_OFF_CPU,
            {"probe", no_argument, NULL, OPTION_PROBE},
            {0},
        },
};

static bool is_clock(const char *event)
{
    static const char *const clocks[] = {"cpu-clock", "cpu-clock:u", "task-clock", "task-clock:u"};
    for (size_t i = 0; i < COUNT_OF(clocks); i++)
        if (strcasecmp(event, clocks[i]) == 0)
            return true;
    return false;
}

static int probe(struct target *target)
{
    struct error why;
    const char *code = target_resolve(target, &why) < 0 ? "no-target" : refusal_probe(target, &why);
    if (code)
        printf("%s\t%s\t%s\n", code, why.text, why.fix);
    return cli_finish(code != NULL);
}

static int record(struct recorder_options *options)
{
    struct session session;
    struct error err;
    if (options->event && !is_clock(options->event)) {
        msg_error("cannot sample '%s': ptrace can sample only time", options->event);
        msg_fix("leave out --event, or record with perfrec");
        return 1;
    }
    if (options->rate > RATE_MAX)
        msg_warn("sampling at %d Hz: more would slow the target too much", RATE_MAX);
    options->rate = options->rate ? MIN(options->rate, RATE_MAX) : DEFAULT_RATE;

    cli_refuse_terminal();
    session_begin(&session, &options->target);
    if (target_resolve(&options->target, &err) < 0)
        return msg_report(&err);
    if (refusal_probe(&options->target, &err)) {
        msg_error("cannot record: %s", err.text);
        msg_fix("%s", err.fix);
        return 1;
    }
    if (outlet_open(&session.outlet, &err) < 0)
        return msg_report(&err);
    int status = sampler_run(&session, options, &err) < 0 ? msg_report(&err) : 0;
    return outlet_close(&session.outlet, &err) < 0 ? msg_report(&err) : status;
}

TOOL_MAIN(ptracerec)
{
    struct recorder_options options = {0};
    bool only_probe = false;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        struct error err;
        if (option == OPTION_PROBE)
            only_probe = true;
        else if (recorder_option(&options, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    }
    if (optind < argc)
        cli_misuse("unexpected argument '%s'", argv[optind]);
    int status = only_probe ? probe(&options.target) : record(&options);
    target_free(&options.target);
    return status;
}
