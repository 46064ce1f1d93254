/* pmuprobe: says which events work here, and why others do not. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "pmuprobe.h"

/* What perf maps on each CPU unless it is told otherwise. */
#define PERF_RING_BYTES (512 * 1024)

static const char help[] =
    "usage: pmuprobe list [--pmu NAME] [--all] [PATTERN]\n"
    "       pmuprobe check EVENT...\n"
    "       pmuprobe pick EVENT...\n"
    "       pmuprobe plan [--pid PID[,PID]...] [--buffer-size SIZE] EVENT...\n"
    "       pmuprobe host [--pid PID[,PID]...]\n"
    "       pmuprobe watch [--recorder PID]\n"
    "Say which events work here, and why others do not. Events are really run.\n"
    "\n"
    "  list    the events that work, as NAME, STATUS, ENCODING and DETAIL\n"
    "  check   the same for the given events; exit 0 only if all are ok\n"
    "  pick    the encoding of the first event that really samples\n"
    "  plan    pick, and what a recorder must allow for, as lines for a script\n"
    "  host    what this process may measure, and the fix for each gap\n"
    "  watch   wait until others take the hardware counters, then say who\n"
    "\n"
    "  --pmu NAME   only this PMU's events: cpu, software, msr, rapl, tracepoint...\n"
    "  --all        also the events that do not work, and tracepoints\n"
    "  --root DIR   read DIR/sys instead of /sys\n"
    "  --json       print JSON\n"
    "\n"
    "example: perf record -e \"$(pmuprobe pick cycles cpu-clock)\" -p 1234\n";

static const struct option long_options[] = {
    {"pmu", required_argument, NULL, 'p'},
    {"all", no_argument, NULL, 'a'},
    {"root", required_argument, NULL, 'r'},
    {"json", no_argument, NULL, 'j'},
    {"recorder", required_argument, NULL, 'R'},
    {"buffer-size", required_argument, NULL, 'b'},
    {"pid", required_argument, NULL, TARGET_OPTION_PID},
    {0},
};

static int check(const struct pmuprobe_options *options)
{
    struct pmuprobe_table table = {.json = options->json};
    int status = 0;
    for (size_t i = 0; i < options->name_count; i++) {
        struct pmu_probe probe;
        status |= pmu_probe(options->root, options->names[i], PMU_PROVE_WORKS, &probe) != PMU_OK;
        pmuprobe_row(&table, options->names[i], pmu_status_name(probe.status), &probe, "");
        pmu_event_free(&probe.event);
    }
    pmuprobe_end_table(&table);
    return status;
}

static int pick(const struct pmuprobe_options *options)
{
    struct pmu_probe *probes = xcalloc(options->name_count, sizeof *probes);
    struct pmuprobe_table table = {.json = true};
    size_t tried = 0;
    bool found = false;
    for (; !found && tried < options->name_count; tried++)
        found = pmu_probe(options->root, options->names[tried], PMU_PROVE_SAMPLES,
                          &probes[tried]) == PMU_OK;
    for (size_t i = 0; i < tried; i++) {
        const struct pmu_probe *probe = &probes[i];
        if (probe->status == PMU_OK && options->json)
            pmuprobe_row(&table, options->names[i], "ok", probe, "");
        else if (probe->status == PMU_OK)
            puts(probe->event.encoding);
        else if (!found || probe->status == PMU_BUSY || probe->status == PMU_UNKNOWN_EVENT)
            pmuprobe_complain(options->names[i], probe);
        pmu_event_free(&probes[i].event);
    }
    if (options->json)
        pmuprobe_end_table(&table);
    free(probes);
    return !found;
}

static const struct verb {
    const char *name;
    int (*run)(const struct pmuprobe_options *options);
    size_t fewest, most; /* operands */
    bool tabular;
} verbs[] = {
    {"list", pmuprobe_list, 0, 1, true},  {"check", check, 1, SIZE_MAX, true},
    {"pick", pick, 1, SIZE_MAX, true},    {"plan", pmuprobe_plan, 1, SIZE_MAX, false},
    {"host", pmuprobe_host, 0, 0, false}, {"watch", pmuprobe_watch, 0, 0, false},
};

static const struct verb *find_verb(const char *name)
{
    if (!name)
        cli_misuse("no command given: list, check or pick");
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (strcmp(name, verbs[i].name) == 0)
            return &verbs[i];
    }
    cli_misuse("unknown command '%s'", name);
}

/* An operand may be a comma-separated list, as for perf -e. */
static void split_names(struct pmuprobe_options *options, char **operands)
{
    size_t capacity = 0;
    for (; *operands; operands++) {
        for (char *list = *operands, more = 1; more;) {
            size_t length = pmu_name_length(list);
            if (!length)
                cli_misuse("an event's name is empty");
            GROW(options->names, capacity, options->name_count + 1);
            options->names[options->name_count++] = list;
            more = list[length];
            list[length] = '\0';
            list += length + 1;
        }
    }
}

static void read_options(struct pmuprobe_options *options, int argc, char **argv)
{
    static const struct cli cli = {"pmuprobe", help, long_options, NULL};
    struct error err;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == 'p')
            options->pmu = optarg;
        else if (option == 'a')
            options->all = true;
        else if (option == 'r')
            options->root = optarg[strspn(optarg, "/")] ? optarg : NULL;
        else if (option == 'j')
            options->json = true;
        else if (option == 'b')
            options->ring_size = cli_size();
        else if (option == 'R')
            options->recorder = cli_number(1, INT_MAX);
        else if (target_option(&options->target, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    }
}

TOOL_MAIN(pmuprobe)
{
    struct pmuprobe_options options = {.ring_size = PERF_RING_BYTES};
    struct error err;
    read_options(&options, argc, argv);
    const struct verb *verb = find_verb(argv[optind]);
    split_names(&options, argv + optind + 1);
    if (options.name_count < verb->fewest)
        cli_misuse("'%s' needs an event", verb->name);
    if (options.name_count > verb->most)
        cli_misuse("unexpected operand '%s'", options.names[verb->most]);
    if ((options.pmu || options.all) && verb->run != pmuprobe_list)
        cli_misuse("--pmu and --all are only for 'list'");
    if (options.target.kind != TARGET_ALL && verb->run != pmuprobe_plan &&
        verb->run != pmuprobe_host)
        cli_misuse("--pid is only for 'plan' and 'host'");
    if ((options.json || options.root) && !verb->tabular)
        cli_misuse("--json and --root are only for 'list', 'check' and 'pick'");

    int status = 1;
    if (options.root && access(options.root, X_OK) != 0) {
        fail_errno(&err, "cannot read '%s'", options.root);
        msg_report(&err);
    } else {
        status = verb->run(&options);
    }
    target_free(&options.target);
    free(options.names);
    return cli_finish(status);
}
