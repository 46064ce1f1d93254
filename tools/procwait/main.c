/* procwait: waits for the first of several endings, which POSIX sh cannot do. */
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/cli.h"
#include "target/options.h"

enum {
    OPTION_OR = 1,
    OPTION_THEN_STOP,
    STATUS_TIME_UP = 3,
    STATUS_OTHER_ENDED = 4,
    PID_LIMIT = 1 << 22,
    PAUSE_MAX_MS = 100,
    PIDFDS_MAX = 64,
    WATCHED_PAUSE_MS = 5000,
};

static const struct cli cli = {
    .name = "procwait",
    .help = "usage: procwait [TARGET] [OPTION]...\n"
            "Wait until the target has ended. It need not be a child of the caller.\n"
            "\n"
            "  --pid PID[,PID]...   all of these processes\n"
            "  --cgroup DIR         this cgroup, which ends when it is removed\n"
            "  --container ID       this container; a prefix will do\n"
            "  --duration SECONDS   give up after this long, with status 3\n"
            "  --or PID             give up when PID ends, with status 4; may be repeated\n"
            "  --then-stop PID      send PID a SIGTERM if the target ends before it does\n"
            "\n"
            "example:\n"
            "  procwait --pid 1234 --duration 60 && echo gone\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            OPTION_DURATION,
            {"or", required_argument, NULL, OPTION_OR},
            {"then-stop", required_argument, NULL, OPTION_THEN_STOP},
            {0},
        },
};

struct watched {
    pid_t pid;
    u64 start_ticks;
};

static bool has_ended(struct watched *watched)
{
    struct proc_stat stat;
    if (proc_stat(watched->pid, &stat) < 0 || !proc_stat_alive(&stat))
        return true;
    if (!watched->start_ticks)
        watched->start_ticks = stat.start_ticks;
    return watched->start_ticks != stat.start_ticks;
}

/* A target that has partly ended already is no error here, as it is for a recorder. */
static bool resolve_living(struct target *target)
{
    if (target->kind == TARGET_PIDS) {
        size_t kept = 0;
        for (size_t i = 0; i < target->pids.count; i++)
            if (proc_alive(target->pids.items[i]))
                target->pids.items[kept++] = target->pids.items[i];
        target->pids.count = kept;
        if (!kept)
            return false;
    }
    return target_resolve(target, NULL) == 0;
}

/* Descriptors that wake us when a process ends. Without one for each, we also have to poll. */
struct alarms {
    struct pollfd fds[PIDFDS_MAX];
    size_t count;
    bool complete;
};

static void add_alarm(struct alarms *alarms, pid_t pid)
{
    int fd = alarms->count < PIDFDS_MAX ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    if (fd < 0)
        alarms->complete = false;
    else
        alarms->fds[alarms->count++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

static void await_alarm(struct alarms *alarms, u64 pause)
{
    struct timespec limit = {(time_t)(pause / NS_PER_SECOND), (long)(pause % NS_PER_SECOND)};
    ppoll(alarms->fds, alarms->count, &limit, NULL);
    for (size_t i = 0; i < alarms->count; i++)
        if (alarms->fds[i].revents)
            alarms->fds[i].fd = -1;
}

static int wait_for(struct recorder_options *options, struct watched *others, size_t count)
{
    u64 start = monotonic_ns();
    bool living = resolve_living(&options->target);
    struct alarms alarms = {.complete = options->target.kind != TARGET_CGROUP};
    for (size_t i = 0; i < count; i++)
        add_alarm(&alarms, others[i].pid);
    for (size_t i = 0; i < options->target.pids.count; i++)
        add_alarm(&alarms, options->target.pids.items[i]);
    for (;;) {
        for (size_t i = 0; i < count; i++)
            if (has_ended(&others[i]))
                return STATUS_OTHER_ENDED;
        if (!living || target_gone(&options->target))
            return 0;
        u64 elapsed = monotonic_ns() - start;
        if (options->duration_ns && elapsed >= options->duration_ns)
            return STATUS_TIME_UP;
        /* A short wait is answered promptly, and a long one costs next to nothing. */
        u64 pause = alarms.complete ? WATCHED_PAUSE_MS * NS_PER_MS
                                    : MIN(elapsed / 8 + NS_PER_MS, PAUSE_MAX_MS * NS_PER_MS);
        if (options->duration_ns)
            pause = MIN(pause, options->duration_ns - elapsed);
        await_alarm(&alarms, pause);
    }
}

TOOL_MAIN(procwait)
{
    struct recorder_options options = {0};
    struct watched others[argc];
    size_t count = 0;
    pid_t dependent = 0;
    struct error err;

    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_OR || option == OPTION_THEN_STOP)
            others[count++] = (struct watched){.pid = (pid_t)cli_number(1, PID_LIMIT)};
        else if (recorder_option(&options, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
        if (option == OPTION_THEN_STOP)
            dependent = others[count - 1].pid;
    }
    if (optind < argc)
        cli_misuse("unexpected argument '%s'", argv[optind]);
    if (options.target.kind == TARGET_ALL && !count && !options.duration_ns)
        cli_misuse("nothing to wait for");

    int status = wait_for(&options, others, count);
    if (status == 0 && dependent)
        kill(dependent, SIGTERM);
    target_free(&options.target);
    return cli_finish(status);
}
