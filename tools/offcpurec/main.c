/* offcpurec: records blocked time with BPF, and writes perf's pipe stream. */
#include <errno.h>
#include <stdio.h>

#include "base/cli.h"
#include "base/notes.h"
#include "record/bpf/tally.h"
#include "record/builtin/waits.h"
#include "record/pmu/host.h"
#include "runtime/script/carry.h"

enum {
    OPTION_PROBE = 1,
    SINGLE_WAITS_A_TICK = 200,
    SITES_A_SECOND = 64,
    LOCK_SHOTS_A_TICK = 160,
    LOCK_SHIFT_LEAST = 20, /* a millisecond */
    LOCK_SHIFT_MOST = 28,
};

#define SITES_INTERVAL_MIN (250 * NS_PER_MS)
#define SITES_INTERVAL_MAX (2 * NS_PER_SECOND)

static const struct cli cli = {
    .name = "offcpurec",
    .help = "usage: offcpurec [TARGET] [OPTION]... >STREAM\n"
            "Record where threads block, and for how long, with BPF until Ctrl-C, and write\n"
            "perf's pipe stream.\n"
            "\n"
            "Targets (with none, every process in sight):\n" TARGET_HELP "\n"
            "Options:\n"
            "  --duration DURATION  stop after this long: 30, 500ms, 2m\n"
            "  --stacks MODE        fp: frame pointers; dwarf: a snapshot for stackwalk;\n"
            "                       auto: both (the default)\n"
            "  --locks              only waits on futexes, and who ended them, for locktime\n"
            "  --probe              record nothing: exit 0 if it would work, or else print\n"
            "                       CODE, CAUSE and FIX between tabs, and exit 1\n"
            "  --rate HZ, --event EVENT\n"
            "                       accepted as by the other recorders; every wait is counted\n"
            "\n"
            "example:\n"
            "  offcpurec --pid 1234 --duration 5 | idinject | stackwalk | stackfmt\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            OPTION_DURATION,
            OPTION_STACKS,
            OPTION_LOCKS,
            OPTION_RATE,
            OPTION_EVENT,
            {"probe", no_argument, NULL, OPTION_PROBE},
            {0},
        },
};

struct recording {
    struct session session;
    struct tally tally;
    u64 next_credit;
    u64 next_sites;
    u64 next_listing;
    u64 endings;
    u64 lost;
    u64 shots;
};

/* Gets as far as can be without writing. Returns NULL, or a word for why it cannot record. */
static const char *prepare(struct recording *recording, const struct recorder_options *options,
                           struct error *err)
{
    struct tally *tally = &recording->tally;
    const char *code = NULL;
    tally_init(tally, &recording->session.outlet.bytes, options);
    tally->program = program_load(&options->target, options->stacks != STACKS_FP, options->locks,
                                  &tally->reader, &code, err);
    if (!tally->program)
        return code;
    program_controls(tally->program)->shift = LOCK_SHIFT_LEAST;
    tally->sampler = sampler_new(&recording->session);
    size_t ring_size = 1 << 20;
    if (sampler_map_rings(tally->sampler, 0, &ring_size, err) < 0)
        return "no-perf-events";
    if (program_scripts(tally->program))
        script_mark_attr(&tally->attr);
    sampler_use_tables(tally->sampler, program_scripts(tally->program));
    sampler_describe(tally->sampler, &tally->attr, EVENT_BLOCKED);
    sampler_watch(tally->sampler, program_fd(tally->program));
    return NULL;
}

/* Samples waits for locks half or twice as often, so that the later stages keep up. */
static void pace_locks(struct recording *recording, struct wait_controls *controls)
{
    u64 shots = recording->tally.shots - recording->shots;
    recording->shots += shots;
    if (shots > LOCK_SHOTS_A_TICK || outlet_is_congested(&recording->session.outlet))
        controls->shift += controls->shift < LOCK_SHIFT_MOST;
    else if (shots < LOCK_SHOTS_A_TICK / 4)
        controls->shift -= controls->shift > LOCK_SHIFT_LEAST;
}

static int gather(struct recording *recording, struct error *err)
{
    struct tally *tally = &recording->tally;
    struct wait_controls *controls = program_controls(tally->program);
    u64 now = monotonic_ns();
    if (now >= recording->next_credit) {
        controls->credit =
            outlet_is_congested(&recording->session.outlet) ? 0 : SINGLE_WAITS_A_TICK;
        pace_locks(recording, controls);
        recording->next_credit = now + SESSION_TICK;
    }
    int status = sampler_drain(tally->sampler, err);
    if (status < 0)
        return status;
    program_read_ring(tally->program);
    u64 lost = controls->lost;
    sampler_add_lost(tally->sampler, lost - recording->lost);
    recording->lost = lost;
    /* Sums and open waits lose nothing by waiting for a slow reader. */
    if (outlet_is_congested(&recording->session.outlet) && !tally->stopping)
        return 0;

    if (now >= recording->next_listing || tally->stopping) {
        status = tally_open_waits(tally, err);
        recording->next_listing = now + waits_slice(tally->open_bytes);
    }
    /* A program's sums must be in the same round as its end, or they would get its successor's
     * names. */
    u64 endings = sampler_endings(tally->sampler);
    if (now >= recording->next_sites || endings != recording->endings || tally->stopping) {
        tally_sites(tally);
        u64 interval = tally->site_count * NS_PER_SECOND / SITES_A_SECOND;
        recording->next_sites = now + MIN(MAX(interval, SITES_INTERVAL_MIN), SITES_INTERVAL_MAX);
        recording->endings = endings;
    }
    return status;
}

static void note_missing_stacks(const struct tally *tally)
{
    if (tally->stackless_ns <= tally->blocked_ns / 100)
        return;
    struct error why;
    fail(&why, EACCES,
         "%.0f%% of blocked time has no callers: those threads were asleep when the recording "
         "began, and their memory could not be read",
         100 * (double)tally->stackless_ns / (double)tally->blocked_ns);
    host_fix_capability(&why, "SYS_PTRACE", NULL);
    note_problem("no-wait-stacks", why.text, why.fix);
}

static int record(struct recording *recording, u64 duration_ns, struct error *err)
{
    struct session *session = &recording->session;
    struct tally *tally = &recording->tally;
    int status = sampler_start(tally->sampler, true, err);
    if (status < 0)
        return status;
    session_limit(session, duration_ns);
    do {
        status = gather(recording, err);
        if (status == 0)
            session_publish(session);
    } while (status == 0 && session_wait(session, sampler_fd(tally->sampler),
                                         monotonic_ns() + SESSION_TICK) == SESSION_RUNNING);
    tally->stopping = true;
    if (status == 0)
        status = gather(recording, err);
    sampler_stop(tally->sampler);
    note_missing_stacks(tally);
    session_round(session);
    int closed = outlet_close(&session->outlet, status < 0 ? NULL : err);
    return status < 0 ? status : closed;
}

static int run(const struct recorder_options *options, struct recording *recording, bool probe)
{
    struct error why, err;
    const char *refusal = prepare(recording, options, &why);
    if (probe && refusal)
        printf("%s\t%s\t%s\n", refusal, why.text, why.fix);
    if (probe)
        return cli_finish(refusal != NULL);
    if (!refusal && record(recording, options->duration_ns, &why) == 0)
        return 0;
    fail(&err, EIO, "cannot record blocked time: %s", why.text);
    error_fix(&err, "%s%s", why.fix, refusal ? "; or use 'perfrec --off-cpu | waittime'" : "");
    return msg_report(&err);
}

TOOL_MAIN(offcpurec)
{
    struct recorder_options options = {0};
    bool probe = false;
    struct error err;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_PROBE)
            probe = true;
        else if (recorder_option(&options, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    }
    if (optind < argc)
        cli_misuse("unexpected argument '%s': give a process with --pid", argv[optind]);
    if (!probe)
        cli_refuse_terminal();
    if (options.rate || options.event)
        msg_note("--rate and --event make no difference: every wait is counted");

    struct recording recording = {0};
    session_begin(&recording.session, &options.target);
    session_hurry();
    int status = target_resolve(&options.target, &err) < 0 ? msg_report(&err)
                                                           : run(&options, &recording, probe);
    sampler_free(recording.tally.sampler);
    program_free(recording.tally.program);
    tally_free(&recording.tally);
    target_free(&options.target);
    return status;
}
