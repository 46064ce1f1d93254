/* jitwake: switches symbol output on and off in running runtimes. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/text.h"
#include "runtime/process/advice.h"
#include "runtime/read/attach.h"
#include "runtime/wake/control.h"
#include "runtime/wake/supervisor.h"

/* A runtime that has only just begun is given this long to finish starting. */
#define STARTING_TIME (800 * NS_PER_MS)

enum {
    ACTION_WAKE,
    ACTION_OFF,
    ACTION_REFRESH,
    ACTION_CHECK,
    ACTION_KEEP,
    OPTION_READY,
    OPTION_STORE,
    OPTION_LAUNCHED,
    OPTION_NO_WAKE,
    OPTION_MAX_LOG,
    OPTION_READ,
    STARTING_POLL_US = 20000,
};

static const struct cli cli = {
    .name = "jitwake",
    .help = "usage: jitwake [--off | --refresh | --check] PID...\n"
            "       jitwake --while PID [TARGET] [OPTION]...\n"
            "Make running .NET and Java processes list their JIT code, for jitmapmerge.\n"
            "\n"
            "  --off                switch off what jitwake switched on, and remove its files\n"
            "  --refresh            have a JVM that is awake write its map again\n"
            "  --check              only say whether its code can be named: STATUS, TEXT, FIX\n"
            "  --while PID          keep the target's runtimes awake, later ones too, until PID\n"
            "                       ends or SIGTERM comes; with no target, all that it can see\n"
            "with --while:\n" TARGET_HELP
            "  --ready FD           write a line to FD once the first are awake\n"
            "  --store DIR          leave the reasons for failures there, for jitmapmerge\n"
            "  --launched           also remove the logs that perflaunch asked for\n"
            "  --no-wake            do only that\n"
            "  --max-log SIZE       the memory that logs on a tmpfs may take, together\n"
            "  --read               leave a runtime alone if stackwalk can read its memory\n"
            "\n"
            "example:\n"
            "  jitwake 1234\n"
            "  perf record -g -k mono -p 1234 -o - | idinject | jitmapmerge | stackfmt\n"
            "  jitwake --off 1234\n",
    .options =
        (const struct option[]){
            {"off", no_argument, NULL, ACTION_OFF},
            {"refresh", no_argument, NULL, ACTION_REFRESH},
            {"check", no_argument, NULL, ACTION_CHECK},
            {"while", required_argument, NULL, ACTION_KEEP},
            TARGET_OPTIONS,
            {"ready", required_argument, NULL, OPTION_READY},
            {"store", required_argument, NULL, OPTION_STORE},
            {"launched", no_argument, NULL, OPTION_LAUNCHED},
            {"no-wake", no_argument, NULL, OPTION_NO_WAKE},
            {"max-log", required_argument, NULL, OPTION_MAX_LOG},
            {"read", no_argument, NULL, OPTION_READ},
            {0},
        },
};

struct job {
    int action;
    pid_t pid;
    u64 began;
    pthread_t thread;
    bool threaded;
    struct log_control control;
    int status;
    struct error err;
    const char *note; /* what was done */
};

static int refuse_unknown(struct job *job)
{
    struct buf known = {0};
    RUNTIME_EACH(runtime)
    {
        if (runtime->waker)
            buf_printf(&known, "%s %s", known.size ? " nor" : "neither", runtime->language);
    }
    fail(&job->err, ENOTSUP, "cannot wake %s (pid %d): it is %s", job->control.process.stat.comm,
         job->pid, buf_cstr(&known));
    error_fix(&job->err, "native code needs no waking; for another JIT, switch on its perf map");
    buf_free(&known);
    return -ENOTSUP;
}

static int wake(struct job *job, const struct patience *patience)
{
    static const char *const notes[] = {
        [LOG_WOKEN] = "is awake until 'jitwake --off'",
        [LOG_SHARED] = "was awake already, and stays so until 'jitwake --off'",
        [LOG_REPAIRED] = "writes the jitdump that it was started with again",
        [LOG_WORKING] = "lists its JIT code already",
    };
    struct log_control *control = &job->control;
    int status = 0;
    while (status == 0 && control->process.starting && !control->process.obstacle &&
           monotonic_ns() < MIN(proc_start_monotonic_ns(&control->process.stat) + 5 * NS_PER_SECOND,
                                job->began + STARTING_TIME)) {
        usleep(STARTING_POLL_US);
        control_close(control);
        status = control_open(control, job->pid, &job->err);
    }
    if (status < 0)
        return status;
    if (!control->process.runtime && !control_logs_already(control))
        return refuse_unknown(job);
    control->pin = true;
    status = control_wake(control, patience, &job->err);
    struct error ignored;
    if (status < 0 && control->claimed)
        control_release(control, RELEASE_PIN, &ignored);
    job->note = status < 0 ? NULL : notes[status];
    return status;
}

static int switch_off(struct job *job)
{
    int status = control_release(&job->control, RELEASE_PIN, &job->err);
    if (status == -ENOENT)
        job->note = "was not woken by jitwake, and is left as it is";
    else if (status == 0)
        job->note = "stays awake until its recording ends";
    return status == -ENOENT ? 0 : status;
}

static void *work(void *argument)
{
    struct job *job = argument;
    struct patience patience = {.deadline = job->began + WAKE_PATIENCE};
    job->status = control_open(&job->control, job->pid, &job->err);
    if (job->status == -ESRCH && job->action == ACTION_OFF && claim_remove_orphans(job->pid))
        job->status = 0;
    else if (job->status == 0 && job->action == ACTION_WAKE)
        job->status = wake(job, &patience);
    else if (job->status == 0 && job->action == ACTION_OFF)
        job->status = switch_off(job);
    else if (job->status == 0 && job->action == ACTION_REFRESH)
        job->status = control_refresh(&job->control, &patience, &job->err);
    return NULL;
}

static void print_finding(const struct jit_process *process, const char *status, const char *text,
                          const char *fix)
{
    struct buf name = {0};
    text_clean(&name, process->stat.comm);
    printf("%s\t%s (pid %d)%s\t%s\n", status, buf_cstr(&name), process->pid, text, fix);
    buf_free(&name);
}

static bool will_stream(const struct jit_process *process)
{
    return process->can_stream && process->runtime->waker->stream &&
           process->obstacle != OBSTACLE_READ_ONLY;
}

/* Returns whether all is well. */
static bool check(const struct job *job)
{
    const struct jit_process *process = &job->control.process;
    if (job->status < 0) {
        printf("jit-denied\t%s\t%s\n", job->err.text, job->err.fix);
        return false;
    }
    struct error unread;
    if (process->runtime && process->runtime->reader && reading_probe(process->pid, &unread) == 0) {
        print_finding(process, "ok", " will have its frames read from its memory", "");
        return true;
    }
    bool good = true;
    if (process->logs_by_request || control_logs_already(&job->control)) {
        print_finding(process, "ok", " lists its JIT code already", "");
    } else if (!process->runtime) {
        print_finding(process, "ok", " runs no JIT that is known here", "");
    } else if (!process->obstacle || will_stream(process)) {
        print_finding(process, "ok", " will be woken to list its JIT code", "");
    } else {
        struct jit_advice advice = jit_find_advice(process->runtime, process->obstacle);
        char *text = xformat(" cannot name its JIT code: %s", advice.why);
        print_finding(process, advice.code, text, advice.fix);
        free(text);
        good = false;
    }
    if (process->runtime && process->lacks_frame_pointers) {
        char *text = xformat(" keeps no frame pointers, so %s callers will be missing",
                             process->runtime->language);
        print_finding(process, JIT_FRAME_POINTERS_CODE, text, process->runtime->stacks_fix);
        free(text);
    }
    return good && !process->lacks_frame_pointers;
}

static int report(struct job *job)
{
    if (job->action == ACTION_CHECK && job->status != -ESRCH)
        return !check(job);
    if (job->status < 0)
        return msg_report(&job->err);
    if (job->note)
        msg_note("%s (pid %d) %s", job->control.process.stat.comm, job->pid, job->note);
    return 0;
}

static int run_jobs(int action, struct pids *pids)
{
    /* Interrupted half way, it would leave a runtime signalled and its files in place. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    struct job *jobs = xcalloc(pids->count, sizeof *jobs);
    for (size_t i = 0; i < pids->count; i++) {
        jobs[i] = (struct job){.action = action, .pid = pids->items[i], .began = monotonic_ns()};
        jobs[i].threaded = pthread_create(&jobs[i].thread, NULL, work, &jobs[i]) == 0;
        if (!jobs[i].threaded)
            work(&jobs[i]);
    }
    int status = 0;
    for (size_t i = 0; i < pids->count; i++) {
        if (jobs[i].threaded)
            pthread_join(jobs[i].thread, NULL);
        status |= report(&jobs[i]);
        control_close(&jobs[i].control);
    }
    free(jobs);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static int keep(struct supervisor_options *options, struct target *target)
{
    struct error err;
    options->target = target;
    if (!proc_alive(options->owner)) {
        msg_error("cannot wait for pid %d: no such process", options->owner);
        return 1;
    }
    return target_resolve(target, &err) < 0 ? msg_report(&err) : supervisor_run(options);
}

TOOL_MAIN(jitwake)
{
    struct supervisor_options options = {.ready_fd = -1, .max_log = UINT64_MAX};
    struct target target = {0};
    int action = ACTION_WAKE;
    bool for_supervisor = false;
    struct error err;

    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option <= ACTION_KEEP && action && action != option)
            cli_misuse("give only one of --off, --refresh, --check and --while");
        action = option <= ACTION_KEEP ? option : action;
        for_supervisor |= option > ACTION_KEEP;
        if (option == ACTION_KEEP)
            options.owner = (pid_t)cli_number(1, INT_MAX);
        else if (option == OPTION_READY)
            options.ready_fd = (int)cli_number(0, INT_MAX);
        else if (option == OPTION_STORE)
            options.store = optarg;
        else if (option == OPTION_LAUNCHED)
            options.launched = true;
        else if (option == OPTION_NO_WAKE)
            options.only_adopt = true;
        else if (option == OPTION_MAX_LOG)
            options.max_log = cli_size();
        else if (option == OPTION_READ)
            options.read = true;
        else if (option > ACTION_KEEP && target_option(&target, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    }
    if (action == ACTION_KEEP && optind < argc)
        cli_misuse("unexpected argument '%s'", argv[optind]);
    if (action != ACTION_KEEP && for_supervisor)
        cli_misuse("that option needs --while; otherwise give each PID by itself");
    if (action != ACTION_KEEP && optind == argc)
        cli_misuse("no pid given");
    for (; optind < argc; optind++)
        if (target_option(&target, TARGET_OPTION_PID, argv[optind], NULL) < 0)
            cli_misuse("'%s' is not a process id", argv[optind]);
    pids_sort(&target.pids);

    int status = action == ACTION_KEEP ? keep(&options, &target) : run_jobs(action, &target.pids);
    target_free(&target);
    return cli_finish(status);
}
