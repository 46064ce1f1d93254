/* tracecheck: says how good a recording is, and how to improve it. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/file.h"
#include "base/units.h"
#include "report/verdict/verdict.h"
#include "runtime/elf.h"
#include "symbols/store/store.h"

static const char help[] =
    "usage: tracecheck [OPTION]... [FILE]\n"
    "Say how good a recording is, and how to improve it.\n"
    "\n"
    "  --store DIR          where the symbols are\n"
    "  --json               print the verdict as JSON\n"
    "  --unnamed            print only the share named, and a row for each module that lacks "
    "names\n"
    "  --min-named PERCENT  exit 1 if a smaller share of the samples has a name\n"
    "  --notes FILE         add what the stages noted while recording\n"
    "  --brief FILE         also write one line of figures and the problems there\n"
    "  --if-empty STATUS    exit with this, and not 1, if there are no samples\n"
    "\n"
    "It exits 1 if there are no samples.\n"
    "\n"
    "example:\n"
    "  perf record -g -o - -- ./app | idinject | jitmapmerge | tracecheck\n";

static const struct option options[] = {
    {"store", required_argument, NULL, 's'},     {"json", no_argument, NULL, 'j'},
    {"min-named", required_argument, NULL, 'm'}, {"notes", required_argument, NULL, 'n'},
    {"brief", required_argument, NULL, 'b'},     {"if-empty", required_argument, NULL, 'e'},
    {"unnamed", no_argument, NULL, 'u'},         {0},
};

struct request {
    const char *store;
    const char *notes;
    const char *brief;
    double min_named;
    int if_empty;
    bool json;
    bool unnamed;
};

static double least_named(const char *text)
{
    double percent;
    if (!parse_percent(text, &percent) || percent > 100)
        cli_misuse("bad --min-named '%s': not a percentage from 0 to 100", text);
    return percent;
}

static struct request parse_options(int argc, char **argv)
{
    const struct cli cli = {"tracecheck", help, options, NULL};
    struct request request = {.if_empty = 1};
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == 's')
            request.store = optarg;
        else if (option == 'n')
            request.notes = optarg;
        else if (option == 'b')
            request.brief = optarg;
        else if (option == 'm')
            request.min_named = least_named(optarg);
        else if (option == 'e')
            request.if_empty = (int)cli_number(0, 125);
        else if (option == 'u')
            request.unnamed = true;
        else
            request.json = true;
    }
    return request;
}

static int write_brief(const struct verdict *verdict, const char *path, struct error *err)
{
    struct buf text = {0};
    verdict_brief(verdict, cli_colour(STDERR_FILENO), &text);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    int status = fd < 0 || write_all(fd, text.data, text.size) < 0
                     ? fail_errno(err, "cannot write '%s'", path)
                     : 0;
    if (fd >= 0)
        close(fd);
    buf_free(&text);
    return status;
}

static int report(const struct verdict *verdict, const struct request *request)
{
    struct buf text = {0};
    if (request->json)
        verdict_json(verdict, &text);
    else if (request->unnamed)
        verdict_unnamed(verdict, &text);
    else
        verdict_text(verdict, cli_colour(STDOUT_FILENO), &text);
    fwrite(text.data, 1, text.size, stdout);
    buf_free(&text);

    double named = verdict_share(verdict, verdict->named);
    if (named + 1e-9 >= request->min_named)
        return verdict->samples || verdict_events_only(verdict) ? 0 : request->if_empty;
    fflush(stdout);
    msg_error("%.2f%% of samples are named, which is under --min-named %g", named,
              request->min_named);
    return 1;
}

TOOL_MAIN(tracecheck)
{
    runtime_add_elf_readers();
    struct request request = parse_options(argc, argv);
    struct verdict verdict = {0};
    struct error err;
    char *store = store_locate(request.store);
    int status = request.notes ? verdict_read_notes(&verdict, request.notes, &err) : 0;
    if (status == 0 && !verdict_events_only(&verdict)) {
        const char *path = cli_input(argc, argv);
        if (!path)
            cli_drain_on_interrupt(STDIN_FILENO);
        status = verdict_count(&verdict, path, store, &err);
    }
    if (status == 0)
        verdict_advise(&verdict);
    if (status == 0 && request.brief)
        status = write_brief(&verdict, request.brief, &err);
    status = status < 0 ? msg_report(&err) : report(&verdict, &request);
    verdict_free(&verdict);
    free(store);
    return cli_finish(status);
}
