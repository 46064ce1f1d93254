/* perfpick: prints the path of the perf that best fits the kernel. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/cli.h"
#include "base/text.h"
#include "record/perf/perfpick.h"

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

static void read_options(struct perfpick_request *request, struct buf *features, int argc,
                         char **argv)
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
            request->root = optarg;
        } else if (option == 'k') {
            request->release = optarg;
        } else if (option == 'n') {
            buf_printf(features, "%s%s", features->size ? "," : "", optarg);
        } else if (option == 't') {
            request->limit_ns = cli_seconds();
        } else {
            request->try_all = true;
        }
    }
    if (optind < argc)
        cli_misuse("unexpected operand '%s'", argv[optind]);
    if (!perfpick_parse_version(request->release, &version))
        cli_misuse("'%s' is not a kernel release such as 6.1.0-18-amd64", request->release);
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

TOOL_MAIN(perfpick)
{
    struct utsname system;
    struct perfpick_candidates all = {0};
    struct buf features = {0};
    struct error err;
    uname(&system);
    struct perfpick_request request = {
        .root = "", .release = system.release, .limit_ns = PERFPICK_LIMIT_NS};
    read_options(&request, &features, argc, argv);
    request.features = buf_cstr(&features);

    int status = perfpick(&request, &all, &err);
    if (request.try_all)
        print_list(&all);
    else if (status == 0)
        puts(all.list[0].path);
    perfpick_free(&all);
    buf_free(&features);
    return cli_finish(status < 0 ? msg_report(&err) : 0);
}
