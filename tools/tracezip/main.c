/* tracezip: packs and unpacks archives. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/text.h"
#include "report/archive/tracezip.h"
#include "runtime/elf.h"
#include "symbols/store/store.h"

static const char help[] =
    "usage: tracezip pack [OPTION]... --output ARCHIVE|- [FILE]\n"
    "       tracezip unpack [--lean [--data]] [--max-size SIZE] ARCHIVE FOLDER\n"
    "       tracezip plain [--max-size SIZE] FILE | join FOLDER\n"
    "       tracezip kind FILE | notes FOLDER | store\n"
    "Pack a recording with the symbols that it needs, or unpack an archive into a new folder.\n"
    "\n"
    "pack:\n"
    "  --output ARCHIVE  replaced by rename once it is whole; '-' is stdout\n"
    "  --name NAME       the folder inside is NAME.trace (default: from ARCHIVE)\n"
    "  --store DIR       where the symbols are\n"
    "  --text FILE|-     the perfview text\n"
    "  --page FILE       the flame graph\n"
    "  --verdict FILE    from 'tracecheck --json'; if it is empty, nothing is written\n"
    "  --notes FILE      what the stages noted while recording\n"
    "  --extras DIR      its files join the archive\n"
    "  --no-samples      read no recording\n"
    "unpack:\n"
    "  --lean            check every entry, but write only what an analysis reads\n"
    "  --data            with --lean, keep perfcollect's perf.data as well as its text\n"
    "  --max-size SIZE   refuse more than this, unpacked ($PERFPIPE_UNPACK_LIMIT, or 64G)\n"
    "plain prints FILE out of gzip and UTF-16, within the same limit.\n"
    "join prints the folder of 'perf record --threads' as one stream.\n"
    "kind prints what FILE is: zip, folder, perf, nettrace, encoded (for plain) or text.\n"
    "notes prints what --notes gave to an archive that is now unpacked.\n"
    "store prints the folder that --store defaults to.\n"
    "\n"
    "example:\n"
    "  stackfmt --format perfview named.data | tracezip pack --text - --output t.trace.zip "
    "named.data\n";

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"name", required_argument, NULL, 'n'},
    {"store", required_argument, NULL, 's'},
    {"text", required_argument, NULL, 't'},
    {"page", required_argument, NULL, 'p'},
    {"verdict", required_argument, NULL, 'v'},
    {"notes", required_argument, NULL, 'N'},
    {"extras", required_argument, NULL, 'x'},
    {"no-samples", no_argument, NULL, '0'},
    {"lean", no_argument, NULL, 'l'},
    {"data", no_argument, NULL, 'd'},
    {"max-size", required_argument, NULL, 'm'},
    {0},
};

struct request {
    struct pack_options pack;
    struct unpack_options unpack;
    bool no_samples;
    bool has_pack_option;
};

static void take_option(struct request *request, int option)
{
    const struct {
        int option;
        const char **value;
    } paths[] = {
        {'o', &request->pack.output}, {'n', &request->pack.name},   {'s', &request->pack.store},
        {'t', &request->pack.text},   {'p', &request->pack.page},   {'v', &request->pack.verdict},
        {'N', &request->pack.notes},  {'x', &request->pack.extras},
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i].option == option)
            *paths[i].value = optarg;
    if (option == 'm')
        request->unpack.limit = cli_size();
    request->unpack.lean |= option == 'l';
    request->unpack.keep_data |= option == 'd';
    request->no_samples |= option == '0';
    request->has_pack_option |= !strchr("mld", option);
}

static char *name_of_archive(const char *path)
{
    char *name = xstrdup(strcmp(path, "-") == 0 ? "perf" : path_leaf(path));
    if (ends_with(name, ".zip"))
        name[strlen(name) - strlen(".zip")] = '\0';
    if (ends_with(name, ".trace"))
        name[strlen(name) - strlen(".trace")] = '\0';
    return name;
}

static int run_pack(struct request *request, int argc, char **argv, struct error *err)
{
    struct pack_options pack = request->pack;
    if (request->unpack.lean || request->unpack.keep_data || request->unpack.limit)
        cli_misuse("--lean, --data and --max-size belong to 'unpack'");
    if (!pack.output)
        cli_misuse("'pack' needs --output");
    if (strcmp(pack.output, "-") == 0)
        cli_refuse_terminal();
    if (request->no_samples && optind < argc)
        cli_misuse("unexpected argument '%s' with --no-samples", argv[optind]);
    pack.has_samples = !request->no_samples;
    pack.data = pack.has_samples ? cli_input(argc, argv) : NULL;
    if (pack.has_samples && !pack.data && pack.text && strcmp(pack.text, "-") == 0)
        cli_misuse("the recording and the text cannot both come from stdin");
    if (pack.has_samples && !pack.data)
        cli_drain_on_interrupt(0);

    char *name = pack.name ? xstrdup(pack.name) : name_of_archive(pack.output);
    char *store = store_locate(pack.store);
    pack.name = name;
    pack.store = store;
    tracezip_progress_begin("packing");
    int status = tracezip_pack(&pack, err);
    free(store);
    free(name);
    return status;
}

static struct unpack_options with_limit(struct unpack_options unpack, const char *archive)
{
    const char *limit = getenv("PERFPIPE_UNPACK_LIMIT");
    if (!unpack.limit && limit && *limit && !parse_size(limit, &unpack.limit))
        cli_misuse("bad PERFPIPE_UNPACK_LIMIT '%s': not a size such as 200G", limit);
    unpack.archive = archive;
    tracezip_progress_begin("unpacking");
    return unpack;
}

static int run_unpack(struct unpack_options unpack, int count, char **operands, struct error *err)
{
    if (count != 2)
        cli_misuse("'unpack' needs an archive and a folder");
    for (char *end = strchr(operands[1], '\0'); end > operands[1] + 1 && end[-1] == '/';)
        *--end = '\0';
    unpack = with_limit(unpack, operands[0]);
    unpack.folder = operands[1];
    return tracezip_unpack(&unpack, err);
}

static int print_store(void)
{
    char *store = store_locate(NULL);
    puts(store);
    free(store);
    return 0;
}

static int run_command(struct request *request, int argc, char **argv, struct error *err)
{
    const char *command = argv[optind++];
    int count = argc - optind;
    if (strcmp(command, "pack") == 0)
        return run_pack(request, argc, argv, err);
    if (request->has_pack_option)
        cli_misuse("'%s' does not take the options of 'pack'", command);
    if (strcmp(command, "unpack") == 0)
        return run_unpack(request->unpack, count, argv + optind, err);
    if (strcmp(command, "plain") == 0 && count == 1) {
        struct unpack_options unpack = with_limit(request->unpack, argv[optind]);
        return tracezip_plain(&unpack, STDOUT_FILENO, err);
    }
    if (strcmp(command, "join") == 0 && count == 1) {
        cli_refuse_terminal();
        return tracezip_join(argv[optind], STDOUT_FILENO, err);
    }
    if (strcmp(command, "kind") == 0 && count == 1)
        return tracezip_print_kind(argv[optind], err);
    if (strcmp(command, "notes") == 0 && count == 1)
        return tracezip_print_notes(argv[optind], err);
    if (strcmp(command, "store") == 0 && count == 0)
        return print_store();
    cli_misuse("unknown command '%s' with %d operand%s", command, count, count == 1 ? "" : "s");
}

TOOL_MAIN(tracezip)
{
    runtime_add_elf_readers();
    const struct cli cli = {"tracezip", help, options, "o:"};
    struct request request = {0};
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;)
        take_option(&request, option);
    if (optind == argc)
        cli_misuse("no command given: begin with 'pack' or 'unpack'");

    struct error err;
    int status = run_command(&request, argc, argv, &err);
    tracezip_progress_end();
    if (status < 0 && status != -ECANCELED && status != -EPIPE)
        msg_report(&err);
    return cli_finish(status < 0);
}
