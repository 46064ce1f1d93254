/* perfpick: prints the path of the perf that best fits the kernel. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "cli/cli.h"
#include "perfpick.h"

static const char help[] =
    "usage: perfpick [--root DIR] [--kernel RELEASE] [--need FEATURE,...] [--list]\n"
    "Print the path of the working perf that best fits the kernel. $PERF overrides the search.\n"
    "\n"
    "  --root DIR          search below DIR instead of /\n"
    "  --kernel RELEASE    fit this kernel instead of the running one\n"
    "  --need FEATURE,...  only a perf that can do these: record, pipe, clockid, dwarf,\n"
    "                      switch-events, cgroup, namespaces, buildid-mmap, zstd, libpfm,\n"
    "                      user-callchains, off-cpu, jit, report, tui, script\n"
    "  --list              show every candidate, and why it was chosen or passed over\n"
    "  --timeout SECONDS   how long a candidate may take to answer (3)\n"
    "\n"
    "example: \"$(perfpick --need zstd)\" record -z -p 1234\n";

static const struct option long_options[] = {
    {"root", required_argument, NULL, 'r'},    {"kernel", required_argument, NULL, 'k'},
    {"need", required_argument, NULL, 'n'},    {"list", no_argument, NULL, 'l'},
    {"timeout", required_argument, NULL, 't'}, {0},
};

struct options {
    const char *root, *release, *named;
    struct buf features;
    bool list;
    u64 limit_ns;
};

static void read_options(struct options *options, int argc, char **argv)
{
    static const struct cli cli = {"perfpick", help, long_options, NULL};
    struct perfpick_version version;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        const char *unknown = option == 'n' ? perfpick_unknown_feature(optarg) : NULL;
        if (unknown)
            cli_misuse("unknown feature '%s'", unknown);
        if (option == 'r') {
            for (size_t end = strlen(optarg); end && optarg[end - 1] == '/'; end--)
                optarg[end - 1] = '\0';
            options->root = optarg;
        } else if (option == 'k') {
            options->release = optarg;
        } else if (option == 'n') {
            buf_printf(&options->features, "%s%s", options->features.size ? "," : "", optarg);
        } else if (option == 't') {
            options->limit_ns = cli_seconds();
        } else {
            options->list = true;
        }
    }
    if (optind < argc)
        cli_misuse("unexpected operand '%s'", argv[optind]);
    if (!perfpick_parse_version(options->release, &version))
        cli_misuse("'%s' is not a kernel release such as 6.1.0-18-amd64", options->release);
}

/* Among equals a real program beats a wrapper script, and then the first one found. */
static u64 standing(const struct perfpick_candidate *candidate)
{
    return candidate->problem ? UINT64_MAX : candidate->rank + candidate->script;
}

static void sort_candidates(struct perfpick_candidates *all)
{
    for (size_t i = 1; i < all->count; i++) {
        struct perfpick_candidate moving = all->list[i];
        size_t at = i;
        for (; at && standing(&all->list[at - 1]) > standing(&moving); at--)
            all->list[at] = all->list[at - 1];
        all->list[at] = moving;
    }
}

/* Leaves the best candidate first. */
static void try_candidates(struct perfpick_candidates *all, struct options *options)
{
    u64 deadline = monotonic_ns() + options->limit_ns;
    for (size_t i = 0; i < all->count; i++)
        perfpick_start(&all->list[i].run, (const char *[]){all->list[i].path, "--version", NULL});
    for (size_t i = 0; i < all->count; i++) {
        perfpick_finish(&all->list[i].run, deadline);
        perfpick_rank(&all->list[i], options->release);
    }
    sort_candidates(all);
    for (size_t i = 0; options->features.size && i < all->count; i++) {
        perfpick_try_features(&all->list[i], buf_cstr(&options->features), options->limit_ns);
        if (!all->list[i].problem && !options->list)
            break;
    }
    sort_candidates(all);
}

static void print_list(const struct perfpick_candidates *all)
{
    for (size_t i = 0; i < all->count; i++) {
        const struct perfpick_candidate *c = &all->list[i];
        struct buf line = {0};
        text_clean(&line, c->path);
        buf_printf(&line, "\t%s\t", c->problem ? "unusable" : i ? "passed-over" : "chosen");
        text_clean(&line, c->version_text[0] ? c->version_text : "-");
        printf("%s\t%s%s\n", buf_cstr(&line), c->problem ? c->problem : perfpick_rank_name(c->rank),
               c->problem || i == 0           ? ""
               : c->rank == all->list[0].rank ? "; the chosen one is as good"
                                              : "; the chosen one fits better");
        buf_free(&line);
    }
}

static void explain_none(const struct perfpick_candidates *all, const struct options *options)
{
    if (options->named) {
        msg_error("cannot use $PERF, '%s': %s", all->list[0].path, all->list[0].problem);
        msg_fix("set PERF to a working perf, or unset it");
        return;
    }
    if (!all->count)
        msg_error("no perf is installed");
    else
        msg_error("no usable perf: '%s': %s%s", all->list[0].path, all->list[0].problem,
                  all->count > 1 && !options->list ? " (--list shows the others)" : "");
    char *command = perfpick_install_command(options->root, options->release);
    msg_fix("%s", command);
    free(command);
}

TOOL_MAIN(perfpick)
{
    struct utsname system;
    struct perfpick_candidates all = {0};
    uname(&system);
    struct options options = {.root = "", .release = system.release, .limit_ns = 3 * NS_PER_SECOND};
    read_options(&options, argc, argv);
    signal(SIGCHLD, SIG_DFL);

    const char *named = getenv("PERF");
    options.named = named && *named ? named : NULL;
    if (options.named)
        perfpick_add_named(options.named, &all);
    else
        perfpick_search(options.root, &all);
    try_candidates(&all, &options);

    bool found = all.count && !all.list[0].problem;
    if (options.list)
        print_list(&all);
    else if (found)
        puts(all.list[0].path);
    if (!found)
        explain_none(&all, &options);
    for (size_t i = 0; i < all.count; i++) {
        perfpick_run_free(&all.list[i].run);
        free(all.list[i].path);
        free(all.list[i].problem);
    }
    free(all.list);
    buf_free(&options.features);
    return cli_finish(!found);
}
