/* scriptimport: turns `perf script` text, or folded stacks, into a stream. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/file.h"
#include "base/notes.h"
#include "report/import/import.h"
#include "symbols/store/store.h"

static const struct cli cli = {
    .name = "scriptimport",
    .help = "usage: scriptimport [--store DIR] [--label NAME] [--maps DIR] [FILE]\n"
            "Turn 'perf script' text or folded stacks into a stream, with the names in the store.\n"
            "\n"
            "  --store DIR   where the symbols go\n"
            "  --label NAME  what messages call the input\n"
            "  --maps DIR    name precompiled code from the maps that perfcollect left there\n"
            "\n"
            "example:\n"
            "  perf script | scriptimport | stackfmt --format html >flame.html\n",
    .options =
        (const struct option[]){
            {"store", required_argument, NULL, 's'},
            {"label", required_argument, NULL, 'l'},
            {"maps", required_argument, NULL, 'm'},
            {0},
        },
};

static int read_text(struct script *script, const char *path, const char *label, struct error *err)
{
    int scratch = open_scratch(err);
    if (scratch < 0)
        return scratch;
    script->waiting = fdopen(scratch, "w+");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (fd < 0 || !script->waiting)
        return fail_errno(err, "cannot read '%s'", label);
    cli_drain_on_interrupt(fd);
    int status = script_read(script, fd, err);
    close(fd);
    if (status < 0 && script->is_folded) {
        struct error line = *err;
        fail(err, EINVAL, "cannot read '%s': %s", label, line.text);
        error_fix(err, "%s", line.fix);
    }
    if (status < 0 || script->samples)
        return status;
    if (script->is_folded)
        return fail(err, ENODATA, "'%s' holds no samples: every stack has a weight of 0", label);
    fail(err, EINVAL, "'%s' is not perf.data, an archive or 'perf script' text: it has no samples",
         label);
    error_fix(err,
              "name a NAME.trace.zip, a perf.data, folded stacks, or the output of 'perf script'");
    return -EINVAL;
}

static void note_findings(const struct script *script, const char *label)
{
    note_fact("text", "1");
    note_fact("recorder", script->is_folded ? "unknown" : "perf");
    if (script->folded.lines > 1 && script->folded.lines_of_two == script->folded.lines)
        note_problem("two-weights",
                     "every stack ends in two numbers, and the first was taken for part of a name",
                     "if the file is a comparison, give its two sides as TRACE and --diff");
    char *skipped = xformat(
        "skipped %" PRIu64 " line%s of '%s' that 'perf script' would not print, "
        "from line %" PRIu64,
        script->skipped_lines, script->skipped_lines == 1 ? "" : "s", label, script->first_skipped);
    char *cut = xformat("'%s' is truncated: its last sample may be missing", label);
    if (script->skipped_lines)
        note_problem("skipped-lines", skipped, "keep perf's messages out of the text");
    if (script->cut_short)
        note_problem("truncated", cut, "copy it again, or run 'perf script' again");
    free(cut);
    free(skipped);
}

TOOL_MAIN(scriptimport)
{
    struct script script = {0};
    const char *store_option = NULL, *label = NULL;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;)
        *(option == 's'   ? &store_option
          : option == 'l' ? &label
                          : &script.modules.side_folder) = optarg;
    const char *path = cli_input(argc, argv);
    label = label ? label : path ? path : "stdin";
    cli_refuse_terminal();

    struct error err;
    int status = read_text(&script, path, label, &err);
    if (status == 0) {
        note_findings(&script, label);
        char *store = store_locate(store_option);
        struct writer *writer = writer_pipe(STDOUT_FILENO);
        status = writer_finish(writer, script_write(&script, store, writer, &err), &err);
        free(store);
    }
    script_free(&script);
    return cli_finish(status == 0 ? 0 : status == -EPIPE ? 1 : msg_report(&err));
}
