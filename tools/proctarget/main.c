/* proctarget: checks a recording's target, and answers the driver's questions about it. */
#include <stdio.h>
#include <unistd.h>

#include "base/cli.h"
#include "os/named.h"
#include "record/options.h"

enum question {
    ASK_NOTHING,
    ASK_PIDS,
    ASK_CHILDREN,
    ASK_MEMBERS,
    ASK_FOLDER,
    ASK_IDS,
    ASK_PERF_CGROUP,
    ASK_STACKS,
    ASK_RING_SIZE,
    ASK_SNAPSHOT_SIZE,
};

static const struct cli cli = {
    .name = "proctarget",
    .help = "usage: proctarget [TARGET] [QUESTION]\n"
            "Check what is to be recorded, and answer one question about it.\n"
            "\n"
            "Targets (with none, every process in sight):\n" TARGET_HELP "\n"
            "Questions:\n"
            "  --pids               its processes, one a line\n"
            "  --children           the other processes that descend from them, one a line\n"
            "  --members            both: all that a recording would cover now\n"
            "  --folder             its cgroups' folders, one a line\n"
            "  --ids                its containers' whole ids, between commas\n"
            "  --perf-cgroup        its cgroup as perf -G wants it; status 1 if perf cannot\n"
            "  --stacks [COMMAND]   the --call-graph that perf needs for it, or for COMMAND\n"
            "  --ring-size          the bytes that each CPU's ring should have\n"
            "  --snapshot-size      the bytes of stack for perf to take with each sample\n"
            "  --rate HZ            the sampling rate, for --snapshot-size (1000)\n"
            "\n"
            "example:\n"
            "  proctarget --container 4f2a --pids\n",
    .options =
        (const struct option[]){
            TARGET_OPTIONS,
            OPTION_RATE,
            {"pids", no_argument, NULL, ASK_PIDS},
            {"children", no_argument, NULL, ASK_CHILDREN},
            {"members", no_argument, NULL, ASK_MEMBERS},
            {"folder", no_argument, NULL, ASK_FOLDER},
            {"ids", no_argument, NULL, ASK_IDS},
            {"perf-cgroup", no_argument, NULL, ASK_PERF_CGROUP},
            {"stacks", no_argument, NULL, ASK_STACKS},
            {"ring-size", no_argument, NULL, ASK_RING_SIZE},
            {"snapshot-size", no_argument, NULL, ASK_SNAPSHOT_SIZE},
            {0},
        },
};

static void print_pids(const struct target *target, bool with_children)
{
    struct pids pids = {0};
    (with_children ? target_members : target_list)(target, &pids);
    for (size_t i = 0; i < pids.count; i++)
        printf("%d\n", pids.items[i]);
    pids_free(&pids);
}

/* Those that led to us are left out: the target may be the shell that runs the recording. */
static void print_children(const struct target *target)
{
    struct pids known = {0}, all = {0};
    target_list(target, &known);
    target_list(target, &all);
    target_add_descendants(&all);
    struct proc_stat stat;
    for (pid_t pid = getppid(); pid > 0 && proc_stat(pid, &stat) == 0; pid = stat.parent)
        pids_add(&known, pid);
    for (size_t i = 0; i < all.count; i++)
        if (!pids_has(&known, all.items[i]))
            printf("%d\n", all.items[i]);
    pids_free(&known);
    pids_free(&all);
}

/* perf sends whole snapshots down the pipe, used or not, so they are kept smaller. */
static u32 perf_snapshot_size(u64 rate)
{
    size_t ring_size = recorder_ring_size((size_t)sysconf(_SC_NPROCESSORS_ONLN));
    return recorder_snapshot_size(MIN(ring_size / 2, 2 << 20), rate ? rate : RECORDER_DEFAULT_RATE);
}

static int answer(enum question question, const struct recorder_options *options)
{
    const struct target *target = &options->target;
    if (question == ASK_PIDS || question == ASK_MEMBERS) {
        print_pids(target, question == ASK_MEMBERS);
    } else if (question == ASK_CHILDREN) {
        print_children(target);
    } else if (question == ASK_FOLDER) {
        for (; target; target = target->next)
            puts(target->cgroup);
    } else if (question == ASK_IDS) {
        for (; target; target = target->next)
            printf("%s%c", target->container, target->next ? ',' : '\n');
    } else if (question == ASK_PERF_CGROUP) {
        /* perf splits the name at commas, and takes it from the mount of the controller. */
        if (!target->cgroup_perf_event || strchr(target->cgroup_name, ','))
            return 1;
        puts(target->cgroup_name);
    } else if (question == ASK_STACKS) {
        /* No runtime keeps frame pointers in all of its code. */
        puts("dwarf");
    } else if (question == ASK_RING_SIZE) {
        printf("%zu\n", recorder_ring_size((size_t)sysconf(_SC_NPROCESSORS_ONLN)));
    } else if (question == ASK_SNAPSHOT_SIZE) {
        printf("%u\n", perf_snapshot_size(options->rate));
    }
    return 0;
}

TOOL_MAIN(proctarget)
{
    struct recorder_options options = {0};
    enum question question = ASK_NOTHING;
    struct error err;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option <= ASK_SNAPSHOT_SIZE && question != ASK_NOTHING)
            cli_misuse("ask one question at a time");
        if (option <= ASK_SNAPSHOT_SIZE)
            question = (enum question)option;
        else if (recorder_option(&options, option, optarg, &err) < 0)
            cli_misuse("%s", err.text);
    }
    optind += question == ASK_STACKS && optind < argc;
    if (optind < argc)
        cli_misuse("unexpected argument '%s'", argv[optind]);
    if ((question == ASK_FOLDER || question == ASK_PERF_CGROUP) &&
        options.target.kind != TARGET_CGROUP)
        cli_misuse("that question needs --cgroup or --container");
    if (question == ASK_IDS && !options.target.container)
        cli_misuse("that question needs --container");
    int status = target_resolve(&options.target, &err);
    if (status == 0 && options.target.named)
        status = named_check(options.target.named, &err);
    status = status < 0 ? msg_report(&err) : answer(question, &options);
    target_free(&options.target);
    return cli_finish(status);
}
