#include "request.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/text.h"
#include "base/units.h"

static const char help[] =
    "usage: stackfmt [--store DIR] [--format FORMAT] [OPTION]... [FILE]...\n"
    "Print a recording in a viewer's format. Several are summed.\n"
    "\n"
    "  --format FORMAT    one of those below\n"
    "  --output FILE      instead of stdout; its extension sets the default format\n"
    "  --store DIR        where the symbols are\n"
    "  --diff FILE        compare shares with this base\n"
    "samples:\n"
    "  --event EVENT      or 'all' (default: the one with the most samples)\n"
    "  --process LIST     names or pids, with commas between\n"
    "  --thread LIST      names or tids\n"
    "  --container LIST   names, or the fronts of ids; needs --verdict\n"
    "  --time FROM-TO     seconds after the first sample, or times of day; either may be left out\n"
    "  --weight WHAT      'samples', one each, or 'events', their periods (default: samples, each\n"
    "                     in proportion to its period)\n"
    "  --group WHAT       rank each container, process or thread, and begin stacks with it\n"
    "names:\n"
    "  --symbols DIR      more symbols, matched by build-id; so does $DEBUGINFOD_URLS\n"
    "  --inline           add inlined frames, from debug info\n"
    "  --lines            add source lines, from debug info or a script's interpreter\n"
    "  --frames WHICH     'script' charges an interpreter's own frames to the script's function;\n"
    "                     'all' keeps them (default: script in top, tree and html)\n"
    "  --tiers            keep the JIT tiers of a method apart\n"
    "  --tidy             in folded too, drop symbol versions and split nameless code by function\n"
    "tables:\n"
    "  --limit N          at most this many lines; 0 for all\n"
    "  --min-percent P    hide what is lighter (in a tree, 0.5)\n"
    "  --focus TEXT       only the functions with this in their name\n"
    "  --sort self|total  the order of functions\n"
    "  --callers          tree from each leaf up to its callers\n"
    "  --callees          tree from each thread down (default)\n"
    "  --width COLUMNS    default: the terminal's, or no limit\n"
    "  --brief            no heading\n"
    "  --titles           of the heading, only the columns' titles\n"
    "a check, in place of a format:\n"
    "  --max-rise PERCENT  exit 1 if a function's total rose by more than this part of the\n"
    "                     whole of --diff, or if the two cannot be compared\n"
    "  --by time|share    compare amounts (default), or each side's shares\n"
    "  --json             print the judgement as JSON, inside the --verdict\n"
    "for scripts:\n"
    "  --title NAME       what to call the recording\n"
    "  --verdict FILE     its 'tracecheck --json' or manifest, for containers and the page\n"
    "  --add FILE         like FILE, but with the --store, --title and --verdict before it\n"
    "  --page FILE        write the flame graph there as well, in the same pass\n"
    "  --top FILE         likewise the table of functions\n"
    "  --check            check the options, print the format, and read nothing\n"
    "  --traits           the same, and add 'table' or 'verdict' if the format is or shows one\n"
    "  --formats          print the list below\n"
    "formats:\n";

static const char help_example[] =
    "\n"
    "example:\n"
    "  perf record -g -o - -- ./app | idinject | jitmapmerge | stackfmt --format folded\n";

static const struct option options[] = {
    {"format", required_argument, NULL, 'f'}, {"output", required_argument, NULL, 'o'},
    {"store", required_argument, NULL, 's'},  {"diff", required_argument, NULL, 'd'},
    {"event", required_argument, NULL, 'e'},  {"process", required_argument, NULL, 'p'},
    {"thread", required_argument, NULL, 't'}, {"container", required_argument, NULL, 'c'},
    {"time", required_argument, NULL, 'T'},   {"symbols", required_argument, NULL, 'S'},
    {"inline", no_argument, NULL, 'i'},       {"lines", no_argument, NULL, 'l'},
    {"frames", required_argument, NULL, 'K'}, {"tiers", no_argument, NULL, 'j'},
    {"limit", required_argument, NULL, 'n'},  {"min-percent", required_argument, NULL, 'm'},
    {"focus", required_argument, NULL, 'F'},  {"sort", required_argument, NULL, 'O'},
    {"callers", no_argument, NULL, 'u'},      {"callees", no_argument, NULL, 'U'},
    {"width", required_argument, NULL, 'w'},  {"brief", no_argument, NULL, 'b'},
    {"title", required_argument, NULL, 'L'},  {"verdict", required_argument, NULL, 'v'},
    {"add", required_argument, NULL, 'a'},    {"page", required_argument, NULL, 'P'},
    {"top", required_argument, NULL, 'H'},    {"check", no_argument, NULL, 'C'},
    {"traits", no_argument, NULL, 'R'},       {"formats", no_argument, NULL, 'M'},
    {"weight", required_argument, NULL, 'W'}, {"group", required_argument, NULL, 'G'},
    {"titles", no_argument, NULL, 'B'},       {"max-rise", required_argument, NULL, 'X'},
    {"by", required_argument, NULL, 'Y'},     {"tidy", no_argument, NULL, 'y'},
    {"json", no_argument, NULL, 'J'},         {0},
};

#define UNSET UINT64_MAX

struct parser {
    struct request *request;
    struct recording next;    /* what the next recording gets */
    const char *table_option; /* one that was given, and that only tables take */
    const char *tree_option;
    const char *limit_option;
    bool has_limit;
    const char *page;
    const char *top;
    u64 width;
};

static const struct format *take_format(const char *name)
{
    const struct format *format = format_named(name);
    if (!format)
        cli_misuse("unknown format '%s': choose %s", name, format_names(0));
    return format;
}

/* The index of optarg among the words, of which the first is never typed. */
static int take_word(const char *option, const char *const *words, size_t count, const char *choice)
{
    for (size_t i = 1; i < count; i++)
        if (strcasecmp(optarg, words[i]) == 0)
            return (int)i;
    cli_misuse("bad --%s '%s': choose %s", option, optarg, choice);
}

static void add_recording(struct parser *parser, const char *path, bool base)
{
    struct request *request = parser->request;
    parser->next.path = path && strcmp(path, "-") != 0 ? path : NULL;
    parser->next.base = base;
    GROW(request->recordings, request->recording_capacity, request->job.recording_count + 1);
    request->recordings[request->job.recording_count++] = parser->next;
    parser->next.label = parser->next.verdict = NULL;
}

static double take_percent(void)
{
    double percent;
    if (!parse_percent(optarg, &percent) || percent > 100)
        cli_misuse("bad --min-percent '%s': not a number from 0 to 100", optarg);
    return percent;
}

static void take_table_option(struct parser *parser, int option)
{
    struct view_style *style = &parser->request->job.style;
    for (const struct option *known = options; known->name; known++)
        if (known->val == option)
            parser->table_option = known->name;
    switch (option) {
    case 'n':
        style->limit = cli_number(0, UINT32_MAX);
        break;
    case 'm':
        style->min_percent = take_percent();
        break;
    case 'F':
        style->focus = optarg;
        break;
    case 'O':
        style->by_total = strcmp(optarg, "total") == 0;
        if (!style->by_total && strcmp(optarg, "self") != 0)
            cli_misuse("bad --sort '%s': choose self or total", optarg);
        break;
    case 'u':
    case 'U':
        style->callers = option == 'u';
        parser->tree_option = parser->table_option;
        break;
    case 'w':
        parser->width = cli_number(0, UINT16_MAX);
        break;
    case 'B':
        style->titles_only = true;
        break;
    default:
        style->brief = true;
    }
}

static bool take_load_option(struct request *request, int option)
{
    static const char *const weights[] = {[WEIGH_SAMPLES] = "samples", [WEIGH_EVENTS] = "events"};
    static const char *const frames[] = {[FRAMES_SCRIPT] = "script", [FRAMES_ALL] = "all"};
    static const char *const groups[] = {
        [GROUP_CONTAINER] = "container", [GROUP_PROCESS] = "process", [GROUP_THREAD] = "thread"};
    struct load_options *load = &request->job.load;
    switch (option) {
    case 'W':
        load->weighing = take_word("weight", weights, COUNT_OF(weights), "samples or events");
        break;
    case 'K':
        load->frames = take_word("frames", frames, COUNT_OF(frames), "script or all");
        break;
    case 'G':
        request->job.grouping =
            take_word("group", groups, COUNT_OF(groups), "container, process or thread");
        break;
    case 'e':
        load->event = optarg;
        break;
    case 'p':
        load->filter.processes = optarg;
        break;
    case 't':
        load->filter.threads = optarg;
        break;
    case 'c':
        load->filter.containers = optarg;
        break;
    case 'T':
        if (!range_parse(&load->filter.range, optarg))
            cli_misuse("bad --time '%s': not a range of seconds such as 1.5-3, 2- or -4, or of "
                       "times of day such as 14:03:10-14:03:25",
                       optarg);
        break;
    case 'S':
        request->symbol_paths[load->symbols.symbol_path_count++] = optarg;
        break;
    case 'i':
        load->symbols.inlines = true;
        break;
    case 'l':
        load->symbols.lines = true;
        break;
    case 'y':
        load->drops_versions = load->splits_nameless = true;
        break;
    case 'j':
        load->symbols.keep_tiers = true;
        break;
    default:
        return false;
    }
    return true;
}

static void take_option(struct parser *parser, int option)
{
    struct request *request = parser->request;
    switch (option) {
    case 'f':
        request->job.renderings[0].format = take_format(optarg);
        break;
    case 'o':
        request->job.renderings[0].path = strcmp(optarg, "-") != 0 ? optarg : NULL;
        break;
    case 'P':
        parser->page = optarg;
        break;
    case 'H':
        parser->top = optarg;
        break;
    case 'C':
        request->action = ACTION_CHECK;
        break;
    case 'R':
        request->action = ACTION_TRAITS;
        break;
    case 'M':
        request->action = ACTION_FORMATS;
        break;
    case 'X':
        request->limit.percent = cli_percent();
        parser->has_limit = true;
        break;
    case 'Y':
        request->limit.by_share =
            take_word("by", (const char *[]){"", "time", "share"}, 3, "time or share") == 2;
        parser->limit_option = "by";
        break;
    case 'J':
        request->json = true;
        parser->limit_option = "json";
        break;
    case 's':
        parser->next.store = optarg;
        break;
    case 'L':
        parser->next.label = optarg;
        break;
    case 'v':
        parser->next.verdict = optarg;
        break;
    case 'a':
    case 'd':
        add_recording(parser, optarg, option == 'd');
        break;
    default:
        if (!take_load_option(request, option))
            take_table_option(parser, option);
    }
}

static void need_trait(const struct format *format, unsigned trait, const char *option)
{
    if (!(format->traits & trait))
        cli_misuse("--%s is for --format %s, not %s", option, format_names(trait), format->name);
}

static void add_rendering(struct render_job *job, unsigned trait, const char *path)
{
    if (path)
        job->renderings[job->rendering_count++] = (struct rendering){format_with(trait), path};
}

static void settle_format(const struct parser *parser)
{
    struct render_job *job = &parser->request->job;
    const struct format *format = job->renderings[0].format;
    if (!format && job->renderings[0].path)
        format = format_of_path(job->renderings[0].path);
    if (!format)
        format = format_with(parser->tree_option ? FORMAT_TREE : 0);
    job->renderings[0].format = format;
    add_rendering(job, FORMAT_SHOWS_VERDICT, parser->page);
    add_rendering(job, FORMAT_TABLE, parser->top);

    if (parser->tree_option)
        need_trait(format, FORMAT_TREE, parser->tree_option);
    if (parser->table_option && !parser->top)
        need_trait(format, FORMAT_TABLE, parser->table_option);
    if (job->grouping != GROUP_NONE)
        need_trait(format, FORMAT_GROUPS, "group");
    if (job->style.min_percent < 0)
        job->style.min_percent = format->min_percent;
}

static void settle_terminal(const struct parser *parser)
{
    struct request *request = parser->request;
    struct view_style *style = &request->job.style;
    bool terminal = !request->job.renderings[0].path && isatty(STDOUT_FILENO);
    struct winsize size = {0};
    u64 columns = 0;
    if (terminal) {
        const char *wanted = getenv("COLUMNS");
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        if (!wanted || !parse_u64(wanted, &columns))
            columns = size.ws_col ? size.ws_col : 80;
    }
    style->width = parser->width != UNSET ? parser->width : columns;
    style->for_people = terminal || style->width;
    style->colour = terminal && cli_colour(STDOUT_FILENO);
    const struct format *format = request->job.renderings[0].format;
    style->fills_screen =
        style->limit == UNSET && terminal && (format->traits & FORMAT_FILLS_SCREEN);
    if (style->limit == UNSET)
        style->limit = style->fills_screen ? MAX(size.ws_row, 24) - 6 : 0;
    if (terminal && request->action != ACTION_FORMATS && (format->traits & FORMAT_NOT_FOR_TERMINAL))
        cli_misuse("will not write %s to a terminal: add --output FILE", format->name);
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return path && other && stat(path, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static void settle_recordings(struct parser *parser)
{
    struct request *request = parser->request;
    size_t bases = 0, on_stdin = 0;
    for (size_t i = 0; i < request->job.recording_count; i++)
        bases += request->recordings[i].base;
    if (bases)
        need_trait(request->job.renderings[0].format, FORMAT_COMPARES, "diff");
    if (bases == request->job.recording_count)
        add_recording(parser, NULL, false);

    for (size_t i = 0; i < request->job.recording_count; i++) {
        struct recording *recording = &request->recordings[i];
        recording->store = recording->store ? recording->store : parser->next.store;
        on_stdin += !recording->path;
        if (is_same_file(recording->path, request->job.renderings[0].path) ||
            is_same_file(recording->path, parser->page) ||
            is_same_file(recording->path, parser->top))
            cli_misuse("will not write over the recording '%s'", recording->path);
    }
    if (on_stdin > 1)
        cli_misuse("only one recording can come from stdin");
    if (on_stdin && request->action == ACTION_RENDER && isatty(STDIN_FILENO))
        cli_misuse("no input: name a file, or pipe a recording in");
}

static void settle_comparison(const struct parser *parser)
{
    struct request *request = parser->request;
    if (!parser->has_limit && parser->limit_option)
        cli_misuse("--%s needs --max-rise", parser->limit_option);
    if (!parser->has_limit || request->action != ACTION_RENDER)
        return;
    if (request->job.recording_count != 2 ||
        request->recordings[0].base == request->recordings[1].base)
        cli_misuse("--max-rise needs one recording, and one --diff");
    request->action = ACTION_COMPARE;
}

void request_parse(struct request *request, int argc, char **argv)
{
    struct buf whole_help = {0};
    buf_puts(&whole_help, help);
    format_put_help(&whole_help);
    buf_puts(&whole_help, help_example);
    const struct cli cli = {"stackfmt", buf_cstr(&whole_help), options, "o:"};
    *request = (struct request){.symbol_paths = xcalloc((size_t)argc, sizeof(char *)),
                                .job = {.style = {.limit = UNSET, .min_percent = -1},
                                        .rendering_count = 1,
                                        .opened = cli_drain_on_interrupt}};
    request->job.load.symbols.symbol_paths = request->symbol_paths;
    request->job.load.symbols.debuginfod = true;
    struct parser parser = {.request = request, .width = UNSET};
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;)
        take_option(&parser, option);
    for (int i = optind; i < argc; i++)
        add_recording(&parser, argv[i], false);
    settle_format(&parser);
    settle_terminal(&parser);
    settle_recordings(&parser);
    settle_comparison(&parser);
    request->job.recordings = request->recordings;
    buf_free(&whole_help);
}

void request_free(struct request *request)
{
    free(request->recordings);
    free(request->symbol_paths);
}
