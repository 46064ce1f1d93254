/* dotnetrec: records a .NET runtime's events over EventPipe. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/cli.h"
#include "base/notes.h"
#include "record/session.h"
#include "runtime/dotnet/events/tracings.h"
#include "runtime/launch/settings.h"

#define SCAN_INTERVAL (250 * NS_PER_MS)
#define STARTUP_SCAN_INTERVAL (10 * NS_PER_MS)

enum {
    OPTION_EVENTS = 1,
    OPTION_SECONDS,
    OPTION_FOLDER,
    OPTION_PRINT,
    OPTION_OPTIONAL,
    OPTION_ENVIRONMENT,
    OPTION_UNLESS_SET,
    OPTION_EXPLAIN,
    OPTION_SETS,
};

static const struct cli cli = {
    .name = "dotnetrec",
    .help = "usage: dotnetrec --pid PID [--events SET] [--duration SECONDS] >FILE.nettrace\n"
            "       dotnetrec [TARGET] [OPTION]... --folder DIR | --print\n"
            "Record the events of a running .NET process, with no privileges and no restart.\n"
            "\n"
            "  --events SET,...     default, gc-collect, gc, gc-heap, threading, sources, or\n"
            "                       PROVIDER:KEYWORDS:LEVEL\n"
            "  --duration SECONDS   stop after this long, if Ctrl-C does not come first\n"
            "  --sets               list the sets\n"
            "  --folder DIR         write a file for each .NET process of the target, and print\n"
            "                       'ready' once those that run now are traced\n"
            "  --print              print each event of the target as a line, as it happens\n"
            "  --optional           with --folder, pass over processes that cannot be traced\n"
            "  --environment        with --folder, only print the variables that make a new\n"
            "                       process write its events there\n"
            "  --unless-set         with that, fail if ours ask for another file already\n"
            "  --explain            only say why a recording may have got no events\n"
            "\n"
            "Targets (with none, every process in sight):\n" TARGET_HELP "\n"
            "example:\n"
            "  dotnetrec --pid 1234 --events gc-collect --duration 60 >gc.nettrace\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            {"events", required_argument, NULL, OPTION_EVENTS},
            {"duration", required_argument, NULL, OPTION_SECONDS},
            {"folder", required_argument, NULL, OPTION_FOLDER},
            {"print", no_argument, NULL, OPTION_PRINT},
            {"optional", no_argument, NULL, OPTION_OPTIONAL},
            {"environment", no_argument, NULL, OPTION_ENVIRONMENT},
            {"unless-set", no_argument, NULL, OPTION_UNLESS_SET},
            {"explain", no_argument, NULL, OPTION_EXPLAIN},
            {"sets", no_argument, NULL, OPTION_SETS},
            {0},
        },
};

struct request {
    struct target target;
    struct providers providers;
    struct tracings tracings;
    u64 duration_ns;
    bool environment;
    bool unless_set;
    bool explain;
    bool sets;
};

static void take_option(struct request *request, int option)
{
    struct error err;
    int status = 0;
    if (option == OPTION_EVENTS)
        status = providers_parse(&request->providers, optarg, &err);
    else if (option == OPTION_SECONDS)
        request->duration_ns = cli_seconds();
    else if (option == OPTION_FOLDER)
        request->tracings.folder = optarg;
    else if (option >= TARGET_OPTION_PID)
        status = target_option(&request->target, option, optarg, &err);
    if (status < 0)
        cli_misuse("%s", err.text);
    request->tracings.as_text |= option == OPTION_PRINT;
    request->tracings.optional |= option == OPTION_OPTIONAL;
    request->environment |= option == OPTION_ENVIRONMENT;
    request->unless_set |= option == OPTION_UNLESS_SET;
    request->explain |= option == OPTION_EXPLAIN;
    request->sets |= option == OPTION_SETS;
}

static void check_request(struct request *request)
{
    const struct tracings *tracings = &request->tracings;
    if (!request->providers.count && !request->providers.own_sources)
        providers_parse(&request->providers, tracings->as_text ? "sources" : "default", NULL);
    request->providers.rundown &= !tracings->as_text;
    if (tracings->folder && tracings->as_text)
        cli_misuse("--folder and --print exclude each other");
    if (!tracings->folder && (request->environment || tracings->optional))
        cli_misuse("--environment and --optional need --folder");
    if (tracings->folder || tracings->as_text || request->sets || request->explain)
        return;
    if (request->target.kind != TARGET_PIDS || request->target.pids.count != 1)
        cli_misuse("a nettrace holds one process: give one --pid, or use --folder");
    cli_refuse_terminal();
}

static int no_process(const struct tracings *tracings, struct error *err)
{
    if (tracings->refusal_rank) {
        *err = tracings->refusal;
        return -ESRCH;
    }
    fail(err, ESRCH, "no .NET events to record: no running .NET process is in sight");
    error_fix(err, "run this where the process runs, as its user or as root");
    return -ESRCH;
}

/* A folder can wait for processes to come, unless they were named. */
static int attach(struct tracings *tracings, struct session *session, struct error *err)
{
    bool needs_one =
        !tracings->optional && (!tracings->folder || tracings->target->kind == TARGET_PIDS);
    u64 deadline = monotonic_ns() + 3 * NS_PER_SECOND;
    int status;
    while ((status = tracings_scan(tracings, false, err)) == 0 && needs_one && !tracings->count) {
        u64 now = monotonic_ns();
        if (!tracings->waiting || now >= deadline ||
            session_wait(session, -1, now + STARTUP_SCAN_INTERVAL) != SESSION_RUNNING)
            return no_process(tracings, err);
    }
    return status;
}

static int follow(struct tracings *tracings, struct session *session, struct error *err)
{
    bool takes_many = tracings->folder || tracings->as_text;
    int status = 0;
    for (u64 next_scan = 0; status >= 0 && (takes_many || tracings->open_count);) {
        if (monotonic_ns() >= next_scan) {
            status = takes_many ? tracings_scan(tracings, true, err) : 0;
            next_scan = monotonic_ns() + SCAN_INTERVAL;
        } else if (session_wait(session, tracings->poll_fd, next_scan) == SESSION_RUNNING) {
            status = tracings_pump(tracings, 0, err);
        } else {
            break;
        }
    }
    return MIN(status, 0);
}

/* The reader of "ready" need not stay, but a recording must not outlive its driver. */
static void say_ready(void)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    puts("ready");
    if (!freopen("/dev/null", "w", stdout))
        msg_warn("cannot let go of the output: %s", strerror(errno));
}

static int record(struct request *request, struct error *err)
{
    struct session session;
    struct tracings *tracings = &request->tracings;
    session_begin(&session, &request->target);
    int status = target_resolve(&request->target, err);
    if (status < 0 || (status = tracings_open(tracings, err)) < 0)
        return status;
    status = attach(tracings, &session, err);
    if (status == 0 && tracings->folder)
        say_ready();
    session_limit(&session, request->duration_ns);
    if (status == 0)
        status = follow(tracings, &session, err);
    int closed = tracings_close(tracings, status < 0 ? NULL : err);
    return status < 0 ? status : closed;
}

static bool has_event_file(void)
{
    const char *value = launch_value("DOTNET_EnableEventPipe");
    if (!*value)
        value = launch_value("COMPlus_EnableEventPipe");
    return *value && strcmp(value, "0") != 0;
}

static void explain_no_events(void)
{
    note_problem(
        "dotnet-events",
        "there are no .NET events: no .NET process ran, or its diagnostics are switched off",
        "record a .NET process that is started without DOTNET_EnableDiagnostics=0");
}

static int print_environment(const struct request *request, struct error *err)
{
    if (request->providers.own_sources)
        return fail(err, EINVAL, "the set 'sources' is found only in a process that runs");
    if (request->unless_set && has_event_file())
        return fail(err, EEXIST, "the environment asks for a file of events already");
    if (strchr(request->tracings.folder, '\n'))
        return fail(err, EINVAL, "a line cannot hold the name of that folder");
    providers_print_environment(&request->providers, request->tracings.folder);
    return 0;
}

TOOL_MAIN(dotnetrec)
{
    struct request request = {
        .tracings = {.target = &request.target, .providers = &request.providers}};
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;)
        take_option(&request, option);
    if (optind < argc)
        cli_misuse("unexpected argument '%s'", argv[optind]);
    check_request(&request);

    struct error err;
    int status = 0;
    if (request.sets)
        providers_print_sets();
    else if (request.explain)
        explain_no_events();
    else
        status = request.environment ? print_environment(&request, &err) : record(&request, &err);
    if (status < 0 && status != -EPIPE)
        msg_report(&err);
    providers_free(&request.providers);
    target_free(&request.target);
    return cli_finish(status < 0);
}
