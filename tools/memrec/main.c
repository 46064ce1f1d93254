/* memrec: records who allocates memory and who touches new pages, and writes perf's pipe stream. */
#include <signal.h>
#include <stdlib.h>

#include "base/cli.h"
#include "record/memory/growth.h"
#include "record/memory/heap.h"
#include "symbols/store/store.h"

enum {
    OPTION_NO_PROBES = 1,
    OPTION_NO_FAULTS,
    OPTION_STORE,
    OPTION_MAX_BLOCKS,
    RING_USUAL = 512 << 10,
};

static const struct cli cli = {
    .name = "memrec",
    .help =
        "usage: memrec [TARGET] [OPTION]... >STREAM\n"
        "Record page faults, calls of the allocator where BPF is allowed, and the objects that\n"
        ".NET and HotSpot allocate, until Ctrl-C, and write perf's pipe stream.\n"
        "\n"
        "Targets (with none, every process in sight):\n" TARGET_HELP "\n"
        "Options:\n"
        "  --duration DURATION  stop after this long: 30, 500ms, 2m\n"
        "  --rate HZ            about this many samples a second, of each event (1000)\n"
        "  --stacks MODE        fp: frame pointers; dwarf: a snapshot for stackwalk;\n"
        "                       auto: both (the default)\n"
        "  --buffer-size SIZE   each CPU's ring of page faults, from 64k to 1G\n"
        "  --max-slowdown PERCENT  the most of the target's time that probes take (10)\n"
        "  --max-blocks N       how many sampled blocks are followed at once (65536)\n"
        "  --no-probes          leave out the calls of the allocator\n"
        "  --no-faults          leave out those and page faults, and so need no perf events\n"
        "  --no-wake            ask no runtime for its objects: probe its allocator instead\n"
        "  --store DIR          keep names here (default: $PERFPIPE_STORE, else your cache)\n"
        "\n"
        "example:\n"
        "  memrec --pid 1234 --duration 5 | idinject | stackwalk >memory.data\n"
        "  memheld memory.data | stackfmt\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            OPTION_DURATION,
            OPTION_RATE,
            OPTION_STACKS,
            OPTION_BUFFER_SIZE,
            OPTION_MAX_SLOWDOWN,
            {"max-blocks", required_argument, NULL, OPTION_MAX_BLOCKS},
            {"no-probes", no_argument, NULL, OPTION_NO_PROBES},
            {"no-faults", no_argument, NULL, OPTION_NO_FAULTS},
            OPTION_NO_WAKE,
            {"store", required_argument, NULL, OPTION_STORE},
            {0},
        },
};

struct recording {
    struct recorder_options options;
    u32 blocks_most; /* 0 for no probes */
    struct session session;
    struct perfrec_events events;
    struct sampler *sampler; /* NULL with --no-faults */
    size_t ring_size;
    struct growth growth;
    struct heap *heap;       /* or NULL */
    struct objects *objects; /* or NULL */
};

static void weigh(void *context, struct sample *sample)
{
    (void)context;
    growth_weigh(sample);
}

static int start_with_faults(struct recording *recording, struct error *err)
{
    const struct recorder_options *options = &recording->options;
    struct sampler *sampler = recording->sampler = sampler_new(&recording->session);
    recording->ring_size = options->buffer_size ? options->buffer_size : RING_USUAL;
    int status = sampler_map_rings(sampler, 1, &recording->ring_size, err);
    if (status < 0)
        return status;
    if (recording->ring_size >= RING_USUAL)
        recording->options.snapshot_size = RECORDER_SNAPSHOT_MAX / 4;
    perfrec_ask_for_stacks(&recording->events, options, recording->ring_size);
    sampler_add(sampler, &recording->events.items[0]);
    if (recording->blocks_most)
        recording->heap = heap_new(&recording->session, sampler, &recording->growth.members,
                                   recording->objects, options, recording->blocks_most);
    if (recording->objects)
        objects_describe(recording->objects, sampler);
    sampler_listen(sampler, (struct sampler_listener){heap_hear, weigh, recording->heap});
    return sampler_start(sampler, recording->events.with_kernel, err);
}

static int start_without_faults(struct recording *recording, struct error *err)
{
    int status = objects_check(recording->objects, err);
    if (status < 0)
        return status;
    objects_describe(recording->objects, NULL);
    return outlet_open(&recording->session.outlet, err);
}

static int start(struct recording *recording, bool with_faults, const char *store_option,
                 struct error *err)
{
    const struct recorder_options *options = &recording->options;
    int status = with_faults ? growth_choose_event(options, &recording->events, err) : 0;
    if (status < 0)
        return status;
    /* First, so that what a runtime takes to begin is not counted as the target's growth. */
    if (objects_are_wanted(options)) {
        char *store = store_locate(store_option);
        recording->objects = objects_new(&recording->session, store, options);
        free(store);
    }
    return (with_faults ? start_with_faults : start_without_faults)(recording, err);
}

static int run(struct recording *recording, struct error *err)
{
    struct session *session = &recording->session;
    struct sampler *sampler = recording->sampler;
    unsigned steps = 0;
    u64 due, next_round = 0;
    int status = 0;
    session_limit(session, recording->options.duration_ns);
    do {
        bool changed = false;
        for (; steps < session_give_way_steps(); steps++) {
            changed |= sampler && perfrec_give_way(&recording->events, &recording->ring_size);
            heap_give_way(recording->heap);
            objects_give_way(recording->objects);
        }
        if (sampler)
            status = changed ? sampler_reopen(sampler, recording->ring_size, err)
                             : sampler_drain(sampler, err);
        growth_read(&recording->growth, &session->outlet.bytes, false);
        objects_tick(recording->objects);
        due = heap_tick(recording->heap);
        /* The guard's ticks are too close for rounds: realloc tells of its free when it returns. */
        if (due >= next_round) {
            session_publish(session);
            next_round = due + SESSION_TICK;
        } else {
            outlet_release(&session->outlet);
        }
    } while (status == 0 &&
             session_wait(session, sampler ? sampler_fd(sampler) : -1, due) == SESSION_RUNNING);
    growth_read(&recording->growth, &session->outlet.bytes, true);
    objects_stop(recording->objects);
    if (sampler)
        sampler_stop(sampler);
    heap_stop(recording->heap);
    objects_finish(recording->objects);
    session_round(session);
    int closed = outlet_close(&session->outlet, status < 0 ? NULL : err);
    return status < 0 ? status : closed;
}

TOOL_MAIN(memrec)
{
    struct recording recording = {.blocks_most = HEAP_BLOCKS_USUAL};
    struct recorder_options *options = &recording.options;
    struct error err;
    bool no_probes = false, no_faults = false;
    const char *store = NULL;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_NO_PROBES)
            no_probes = true;
        else if (option == OPTION_NO_FAULTS)
            no_faults = true;
        else if (option == OPTION_STORE)
            store = optarg;
        else if (option == OPTION_MAX_BLOCKS)
            recording.blocks_most = (u32)cli_number(1, 1 << 24);
        else if (recorder_option(options, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    }
    if (optind < argc)
        cli_misuse("unexpected argument '%s': give a process with --pid", argv[optind]);
    if (no_faults && !objects_are_wanted(options))
        cli_misuse("--no-faults leaves only a runtime's objects: give a target, and no --no-wake");
    cli_refuse_terminal();
    if (no_probes)
        recording.blocks_most = 0;

    session_begin(&recording.session, &options->target);
    session_hurry();
    /* Ctrl-Z would leave the probes on, with nobody to guard the target. */
    signal(SIGTSTP, SIG_IGN);
    recording.growth.members.target = &options->target;
    int status = target_resolve(&options->target, &err);
    if (status == 0)
        status = start(&recording, !no_faults, store, &err);
    if (status == 0)
        status = run(&recording, &err);
    heap_free(recording.heap);
    objects_free(recording.objects);
    sampler_free(recording.sampler);
    growth_free(&recording.growth);
    perfrec_events_free(&recording.events);
    target_free(&options->target);
    return status < 0 ? msg_report(&err) : 0;
}
