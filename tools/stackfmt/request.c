#include "request.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"

static const char help[] =
    "usage: stackfmt [--store DIR] [--format FORMAT] [OPTION]... [FILE]...\n"
    "Print a recording in a viewer's format. Several are summed.\n"
    "\n"
    "  --format FORMAT    top (default), tree, folded, script, perfview, pprof, speedscope, html\n"
    "  --output FILE      instead of stdout; its extension sets the default format\n"
    "  --store DIR        where the symbols are\n"
    "  --diff FILE        compare shares with this base (top, tree, folded, html)\n"
    "samples:\n"
    "  --event EVENT      or 'all' (default: the one with the most samples)\n"
    "  --process LIST     names or pids, with commas between\n"
    "  --thread LIST      names or tids\n"
    "  --container LIST   ids, or their fronts; needs --verdict\n"
    "  --time FROM-TO     seconds after the first sample; either may be left out\n"
    "names:\n"
    "  --symbols DIR      more symbols, matched by build-id; so does $DEBUGINFOD_URLS\n"
    "  --inline           add inlined frames, from debug info\n"
    "  --lines            add source lines, from debug info\n"
    "  --tiers            keep the JIT tiers of a method apart\n"
    "top and tree:\n"
    "  --limit N          at most this many lines; 0 for all\n"
    "  --min-percent P    hide what is lighter (tree: 0.5)\n"
    "  --focus TEXT       only the functions with this in their name\n"
    "  --sort self|total  the order of top\n"
    "  --callers          tree from each leaf up to its callers\n"
    "  --callees          tree from each thread down (default)\n"
    "  --width COLUMNS    default: the terminal's, or no limit\n"
    "  --brief            no heading\n"
    "for scripts:\n"
    "  --title NAME       what to call the recording\n"
    "  --verdict FILE     its 'tracecheck --json' or manifest, for containers and the page\n"
    "  --add FILE         like FILE, but with the --store, --title and --verdict before it\n"
    "  --page FILE        write the html format there as well, in the same pass\n"
    "  --top FILE         likewise the top format\n"
    "  --check            check the options, print the format, and read nothing\n"
    "\n"
    "example:\n"
    "  perf record -g -o - -- ./app | idinject | jitmapmerge | stackfmt --format folded\n";

static const struct option options[] = {
    {"format", required_argument, NULL, 'f'},
    {"output", required_argument, NULL, 'o'},
    {"store", required_argument, NULL, 's'},
    {"diff", required_argument, NULL, 'd'},
    {"event", required_argument, NULL, 'e'},
    {"process", required_argument, NULL, 'p'},
    {"thread", required_argument, NULL, 't'},
    {"container", required_argument, NULL, 'c'},
    {"time", required_argument, NULL, 'T'},
    {"symbols", required_argument, NULL, 'S'},
    {"inline", no_argument, NULL, 'i'},
    {"lines", no_argument, NULL, 'l'},
    {"tiers", no_argument, NULL, 'j'},
    {"limit", required_argument, NULL, 'n'},
    {"min-percent", required_argument, NULL, 'm'},
    {"focus", required_argument, NULL, 'F'},
    {"sort", required_argument, NULL, 'O'},
    {"callers", no_argument, NULL, 'u'},
    {"callees", no_argument, NULL, 'U'},
    {"width", required_argument, NULL, 'w'},
    {"brief", no_argument, NULL, 'b'},
    {"title", required_argument, NULL, 'L'},
    {"verdict", required_argument, NULL, 'v'},
    {"add", required_argument, NULL, 'a'},
    {"page", required_argument, NULL, 'P'},
    {"top", required_argument, NULL, 'H'},
    {"check", no_argument, NULL, 'C'},
    {0},
};

static const struct format formats[] = {
    {"top", NULL, format_top, .compares = true},
    {"tree", NULL, format_tree, .compares = true},
    {"folded", ".folded", format_folded, .compares = true},
    {"script", NULL, format_script_end, format_script_sample, .addresses = ADDRESS_EACH},
    {"perfview", ".data.txt", format_perfview_end, format_perfview_sample,
     .addresses = ADDRESS_UNNAMED},
    {"pprof", ".pb.gz", format_pprof, .addresses = ADDRESS_EACH},
    {"pprof", ".pprof", format_pprof, .addresses = ADDRESS_EACH},
    {"speedscope", ".speedscope.json", format_speedscope, .compares = false},
    {"html", ".html", format_html, .compares = true},
};

#define UNSET UINT64_MAX
#define TREE_MIN_PERCENT 0.5

struct parser {
    struct request *request;
    struct recording next;    /* what the next recording gets */
    const char *table_option; /* one that was given, and that only top and tree take */
    bool wants_tree;
    u64 width;
};

static const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(formats[i].name, name) == 0)
            return &formats[i];
    cli_misuse("unknown format '%s': choose top, tree, folded, script, perfview, pprof, speedscope "
               "or html",
               name);
}

static void add_recording(struct parser *parser, const char *path, bool base)
{
    struct request *request = parser->request;
    parser->next.path = path && strcmp(path, "-") != 0 ? path : NULL;
    parser->next.base = base;
    GROW(request->recordings, request->recording_capacity, request->recording_count + 1);
    request->recordings[request->recording_count++] = parser->next;
    parser->next.label = parser->next.verdict = NULL;
}

static double parse_percent(void)
{
    char *end;
    double percent = strtod(optarg, &end);
    if (end == optarg || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= 100))
        cli_misuse("bad --min-percent '%s': not a number from 0 to 100", optarg);
    return percent;
}

static void take_table_option(struct parser *parser, int option)
{
    struct view_style *style = &parser->request->style;
    for (const struct option *known = options; known->name; known++)
        if (known->val == option)
            parser->table_option = known->name;
    switch (option) {
    case 'n':
        style->limit = cli_number(0, UINT32_MAX);
        break;
    case 'm':
        style->min_percent = parse_percent();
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
        parser->wants_tree = true;
        break;
    case 'w':
        parser->width = cli_number(0, UINT16_MAX);
        break;
    default:
        style->brief = true;
    }
}

static bool take_load_option(struct request *request, int option)
{
    struct load_options *load = &request->load;
    switch (option) {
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
        if (!filter_parse_range(&load->filter, optarg))
            cli_misuse("bad --time '%s': not a range of seconds such as 1.5-3, 2- or -4", optarg);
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
        request->format = format_named(optarg);
        break;
    case 'o':
        request->output = strcmp(optarg, "-") != 0 ? optarg : NULL;
        break;
    case 'P':
        request->page = optarg;
        break;
    case 'H':
        request->top = optarg;
        break;
    case 'C':
        request->check_only = true;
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

static void settle_format(const struct parser *parser)
{
    struct request *request = parser->request;
    for (size_t i = 0; i < COUNT_OF(formats) && !request->format && request->output; i++)
        if (formats[i].extension && ends_with(request->output, formats[i].extension))
            request->format = &formats[i];
    if (!request->format)
        request->format = format_named(parser->wants_tree ? "tree" : "top");

    const struct format *format = request->format;
    bool is_tree = format->write == format_tree;
    if (parser->wants_tree && !is_tree)
        cli_misuse("--callers and --callees are for --format tree, not %s", format->name);
    if (parser->table_option && !is_tree && format->write != format_top && !request->top)
        cli_misuse("--%s is for --format top or tree, not %s", parser->table_option, format->name);
    if (request->style.min_percent < 0)
        request->style.min_percent = is_tree ? TREE_MIN_PERCENT : 0;
    /* The script format is perf's, and perf shows a name as it was logged. */
    request->load.symbols.keep_tiers |= format->write == format_script_end;
}

static void settle_terminal(const struct parser *parser)
{
    struct request *request = parser->request;
    struct view_style *style = &request->style;
    bool terminal = !request->output && isatty(STDOUT_FILENO);
    struct winsize size = {0};
    u64 columns = 0;
    if (terminal) {
        const char *wanted = getenv("COLUMNS");
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        if (!wanted || !parse_u64(wanted, &columns))
            columns = size.ws_col ? size.ws_col : 80;
    }
    style->width = parser->width != UNSET ? parser->width : columns;
    style->colour = terminal && cli_colour(STDOUT_FILENO);
    /* The heaviest functions come first, and must not scroll away. */
    style->fills_screen = style->limit == UNSET && terminal && request->format->write == format_top;
    if (style->limit == UNSET)
        style->limit = style->fills_screen ? MAX(size.ws_row, 24) - 6 : 0;
    if (terminal &&
        (request->format->write == format_pprof || request->format->write == format_html))
        cli_misuse("will not write %s to a terminal: add --output FILE", request->format->name);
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
    for (size_t i = 0; i < request->recording_count; i++)
        bases += request->recordings[i].base;
    if (bases && !request->format->compares)
        cli_misuse("--diff is for --format top, tree, folded or html, not %s",
                   request->format->name);
    if (bases == request->recording_count)
        add_recording(parser, NULL, false);

    for (size_t i = 0; i < request->recording_count; i++) {
        struct recording *recording = &request->recordings[i];
        recording->store = recording->store ? recording->store : parser->next.store;
        on_stdin += !recording->path;
        if (is_same_file(recording->path, request->output) ||
            is_same_file(recording->path, request->page) ||
            is_same_file(recording->path, request->top))
            cli_misuse("will not write over the recording '%s'", recording->path);
    }
    if (on_stdin > 1)
        cli_misuse("only one recording can come from stdin");
    if (on_stdin && !request->check_only && isatty(STDIN_FILENO))
        cli_misuse("no input: name a file, or pipe a recording in");
}

void request_parse(struct request *request, int argc, char **argv)
{
    static const struct cli cli = {"stackfmt", help, options, "o:"};
    *request = (struct request){.symbol_paths = xcalloc((size_t)argc, sizeof(char *)),
                                .style = {.limit = UNSET, .min_percent = -1}};
    request->load.symbols.symbol_paths = request->symbol_paths;
    request->load.symbols.debuginfod = true;
    struct parser parser = {.request = request, .width = UNSET};
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;)
        take_option(&parser, option);
    for (int i = optind; i < argc; i++)
        add_recording(&parser, argv[i], false);
    settle_format(&parser);
    settle_terminal(&parser);
    settle_recordings(&parser);
}

void request_free(struct request *request)
{
    free(request->recordings);
    free(request->symbol_paths);
}
