/* pmustat: counts events per interval, as CSV. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/cli.h"
#include "record/count/pmustat.h"
#include "record/session.h"

#define COLUMN_LIMIT 256
#define LONGEST_INTERVAL_MS (24 * 3600 * 1000)

static const char help[] =
    "usage: pmustat [TARGET] [--event EVENT,...] [--interval MS] [--duration DURATION]\n"
    "Count events per interval, and print CSV: timestamp,target,socket,cpu and then each event.\n"
    "With no target it counts the whole system. It ends on Ctrl-C, or when the target does.\n"
    "\n" TARGET_HELP
    "  --containers         a row for each container, later ones too; below --cgroup, or anywhere\n"
    "  --event EVENT,...    as 'pmuprobe list' names them (task-clock,page-faults)\n"
    "  --interval MS        the time between readings (1000)\n"
    "  --duration DURATION  stop after this long: 30, 500ms, 2m\n"
    "  --check              only find out whether the events can be counted\n"
    "\n"
    "A value with an exponent is an estimate: its counter was shared, and the count was scaled.\n"
    "\n"
    "example: pmustat --pid 1234 --event cycles,instructions,TSC --interval 500 >counters.csv\n";

static const struct option long_options[] = {
    TARGET_OPTIONS,
    {"event", required_argument, NULL, 'e'},
    {"interval", required_argument, NULL, 'i'},
    {"duration", required_argument, NULL, 'd'},
    {"containers", no_argument, NULL, 'C'},
    {"check", no_argument, NULL, 'c'},
    {0},
};

struct options {
    struct target target;
    u64 interval_ns, duration_ns;
    bool check, containers;
};

static void add_columns(struct pmustat_table *table, const char *list)
{
    do {
        size_t length = pmu_name_length(list);
        if (!length)
            cli_misuse("an event's name is empty");
        if (table->column_count == COLUMN_LIMIT)
            cli_misuse("at most %d events can be counted", COLUMN_LIMIT);
        GROW(table->columns, table->column_capacity, table->column_count + 1);
        table->columns[table->column_count++].name = xstrndup(list, length);
        list += length;
    } while (*list++);
}

static void read_options(struct options *options, struct pmustat_table *table, int argc,
                         char **argv)
{
    static const struct cli cli = {"pmustat", help, long_options, NULL};
    struct error err;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == 'e')
            add_columns(table, optarg);
        else if (option == 'i')
            options->interval_ns = cli_number(1, LONGEST_INTERVAL_MS) * NS_PER_MS;
        else if (option == 'd')
            options->duration_ns = cli_seconds();
        else if (option == 'c')
            options->check = true;
        else if (option == 'C')
            options->containers = true;
        else if (target_option(&options->target, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    }
    if (optind < argc)
        cli_misuse("unexpected operand '%s'", argv[optind]);
    if (options->containers && target_is_tree(&options->target))
        cli_misuse("--containers goes with --cgroup, --container or no target");
    if (!table->column_count)
        add_columns(table, "task-clock,page-faults");
}

/* Each thread takes a descriptor for each event. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int begin(struct pmustat_table *table, struct pmustat_joiners *joiners,
                 struct options *options, struct error *err)
{
    int status = target_resolve(&options->target, err);
    if (status == 0)
        status = pmustat_probe(table, err);
    if (status < 0 || (!options->containers && !options->target.named))
        return status < 0 ? status : pmustat_add(table, &options->target, PMUSTAT_ALL_ROWS, err);
    *joiners = (struct pmustat_joiners){
        .shared = table, .target = &options->target, .of_containers = options->containers};
    status = pmustat_add(table, &options->target, PMUSTAT_PACKAGE_ROWS, err);
    if (status == 0)
        status = pmustat_joiners_search(joiners, err);
    if (status == 0 && options->containers && !joiners->count)
        msg_note("no container is in sight yet");
    return status;
}

static enum session_state wait_until(struct session *session, struct pmustat_joiners *joiners,
                                     u64 time)
{
    enum session_state state = SESSION_RUNNING;
    struct error err;
    while (state == SESSION_RUNNING && monotonic_ns() < time) {
        state = session_wait(session, -1, joiners->target ? MIN(time, joiners->next_search) : time);
        if (joiners->target)
            pmustat_joiners_search(joiners, &err);
    }
    return state;
}

/* The last interval is cut short, so that the rows add up to the whole count. */
static int count(struct pmustat_table *table, struct pmustat_joiners *joiners,
                 struct session *session, const struct options *options)
{
    enum session_state state = SESSION_RUNNING;
    pmustat_read(table);
    pmustat_joiners_read(joiners);
    u64 next = monotonic_ns(),
        end = options->duration_ns ? next + options->duration_ns : UINT64_MAX;
    pmustat_print_header(table);
    while (fflush(stdout) == 0 && state == SESSION_RUNNING && next < end) {
        u64 missed = (monotonic_ns() - next) / options->interval_ns;
        next = MIN(next + (missed + 1) * options->interval_ns, end);
        state = wait_until(session, joiners, next);
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        pmustat_read(table);
        pmustat_joiners_read(joiners);
        pmustat_print_rows(table, now);
        pmustat_joiners_print(joiners, now);
    }
    return state == SESSION_BROKEN;
}

TOOL_MAIN(pmustat)
{
    struct options options = {.interval_ns = NS_PER_SECOND};
    struct pmustat_table table = {0};
    struct pmustat_joiners joiners = {0};
    struct session session;
    struct error err;
    int status = 0;
    read_options(&options, &table, argc, argv);
    session_begin(&session, &options.target);
    allow_many_files();
    if (begin(&table, &joiners, &options, &err) < 0)
        status = msg_report(&err);
    else if (!options.check)
        status = count(&table, &joiners, &session, &options);
    pmustat_joiners_free(&joiners);
    pmustat_close(&table);
    target_free(&options.target);
    return cli_finish(status);
}
