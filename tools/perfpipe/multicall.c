/* The release's one binary: it runs the tool that its link is named after. */

#include <stdio.h>
#include <string.h>

#include "base/base.h"
#include "base/cli.h"
#include "tool_list.h"

#define DECLARE(name) int name##_main(int argc, char **argv);
EACH_TOOL(DECLARE)

#define ENTRY(name) {#name, name##_main},
static const struct tool {
    const char *name;
    int (*run)(int argc, char **argv);
} tools[] = {EACH_TOOL(ENTRY)};

#define HELP_LINE(name) "  " #name "\n"
#define TOOL_LINES EACH_TOOL(HELP_LINE)

static const struct cli cli = {
    .name = "perfpipe",
    .help = "usage: perfpipe TOOL [ARG]...\n"
            "Runs one of perfpipe's tools, as a link of that name to this file does.\n"
            "To take a profile, run 'collect start'.\n"
            "\n"
            "tools:\n" TOOL_LINES "\n"
            "example:\n"
            "  perfpipe pmuprobe check cycles\n",
};

static const struct tool *find_tool(const char *name)
{
    for (size_t i = 0; i < sizeof tools / sizeof *tools; i++)
        if (strcmp(tools[i].name, name) == 0)
            return &tools[i];
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return 2;
    const char *slash = strrchr(argv[0], '/');
    const struct tool *tool = find_tool(slash ? slash + 1 : argv[0]);
    if (tool)
        return tool->run(argc, argv);
    if (argc > 1 && (tool = find_tool(argv[1])))
        return tool->run(argc - 1, argv + 1);

    cli_next(&cli, argc, argv);
    if (optind == argc)
        cli_misuse("no tool given");
    cli_misuse("unknown tool '%s'", argv[optind]);
}
