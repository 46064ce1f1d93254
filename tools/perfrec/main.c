/* perfrec: records with perf_event_open, and writes perf's pipe stream. */
#include <stdlib.h>

#include "base/cli.h"
#include "record/builtin/events.h"

static const struct cli cli = {
    .name = "perfrec",
    .help = "usage: perfrec [TARGET] [OPTION]... >STREAM\n"
            "Record with perf_event_open until Ctrl-C, and write perf's pipe stream.\n"
            "\n"
            "Targets (with none, every process in sight):\n" TARGET_HELP "\n"
            "Options:\n"
            "  --duration DURATION  stop after this long: 30, 500ms, 2m\n"
            "  --rate HZ            samples a second (1000)\n"
            "  --event EVENT        what to sample (cycles where it works, else cpu-clock)\n"
            "  --stacks MODE        fp: frame pointers; dwarf: a snapshot for stackwalk;\n"
            "                       auto: both (the default)\n"
            "  --thread-time        also record context switches, for waittime\n"
            "  --off-cpu            record only those\n"
            "  --buffer-size SIZE   each CPU's ring, from 64k to 1G\n"
            "  --snapshot-size SIZE the stack that a sample carries, from 512 to 32k\n"
            "  --snapshot-diffs     write only what has changed in a stack, for stackwalk alone\n"
            "\n"
            "example:\n"
            "  perfrec --pid 1234 --duration 5 | idinject | stackwalk | stackfmt\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            OPTION_DURATION,
            OPTION_RATE,
            OPTION_EVENT,
            OPTION_STACKS,
            OPTION_THREAD_TIME,
            OPTION_OFF_CPU,
            OPTION_BUFFER_SIZE,
            OPTION_SNAPSHOT_SIZE,
            OPTION_SNAPSHOT_DIFFS,
            {0},
        },
};

static int start(struct sampler *sampler, const struct recorder_options *options,
                 struct perfrec_events *events, size_t *ring_size, struct error *err)
{
    *ring_size = options->buffer_size
                     ? options->buffer_size
                     : perfrec_ring_size(sampler_cpu_count(sampler), events->count);
    int status = sampler_map_rings(sampler, events->count, ring_size, err);
    if (status == 0 && *ring_size < options->buffer_size)
        msg_note("the mlock limit allows a ring of only %zu KiB a CPU", *ring_size / 1024);
    if (status == 0) {
        perfrec_ask_for_stacks(events, options, *ring_size);
        for (size_t i = 0; i < events->count; i++)
            sampler_add(sampler, &events->items[i]);
        status = sampler_start(sampler, events->with_kernel, err);
    }
    if (status < 0) {
        struct error why = *err;
        fail(err, -status, "cannot record '%s': %s", events->items[0].encoding, why.text);
        error_fix(err, "%s", why.fix);
    }
    return status;
}

static int run(struct session *session, struct sampler *sampler, struct perfrec_events *events,
               size_t ring_size, struct error *err)
{
    unsigned steps = 0;
    int status;
    do {
        bool changed = false;
        for (; steps < session_give_way_steps(); steps++)
            changed |= perfrec_give_way(events, &ring_size);
        status = changed ? sampler_reopen(sampler, ring_size, err) : sampler_drain(sampler, err);
        session_publish(session);
    } while (status == 0 && session_wait(session, sampler_fd(sampler),
                                         monotonic_ns() + 2 * SESSION_TICK) == SESSION_RUNNING);
    return status;
}

static int record(struct session *session, const struct recorder_options *options,
                  struct perfrec_events *events, struct error *err)
{
    struct sampler *sampler = sampler_new(session);
    if (options->snapshot_diffs)
        sampler_write_diffs(sampler);
    size_t ring_size;
    int status = start(sampler, options, events, &ring_size, err);
    if (status == 0) {
        session_limit(session, options->duration_ns);
        status = run(session, sampler, events, ring_size, err);
        sampler_stop(sampler);
        session_round(session);
        int closed = outlet_close(&session->outlet, status < 0 ? NULL : err);
        status = status < 0 ? status : closed;
    }
    sampler_free(sampler);
    return status;
}

TOOL_MAIN(perfrec)
{
    struct recorder_options options = {0};
    struct error err;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;)
        if (recorder_option(&options, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    if (optind < argc)
        cli_misuse("unexpected argument '%s': give a process with --pid", argv[optind]);
    cli_refuse_terminal();

    struct session session;
    struct perfrec_events events = {0};
    session_begin(&session, &options.target);
    session_hurry();
    int status = target_resolve(&options.target, &err);
    if (status == 0)
        status = perfrec_choose_events(&options, &events, &err);
    if (status == 0)
        status = record(&session, &options, &events, &err);
    perfrec_events_free(&events);
    target_free(&options.target);
    return status < 0 ? msg_report(&err) : 0;
}
