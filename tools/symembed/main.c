/* symembed: makes a perf.data file that carries its own symbols, and takes them out again. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/intern.h"
#include "stream/reader.h"
#include "stream/sideband.h"
#include "stream/writer.h"
#include "symbols/store/embed.h"

enum {
    OPTION_STORE = 1,
    OPTION_EXTRACT,
    OPTION_FROM,
};

static const struct cli cli = {
    .name = "symembed",
    .help = "usage: symembed [--store DIR] [FILE] >OUTPUT\n"
            "       symembed [--store DIR] --extract [--from DIR] [FILE]\n"
            "Write a perf stream as a perf.data file with its symbols at the end, where perf does\n"
            "not look and idinject does. The one file then has its names on any machine.\n"
            "\n"
            "  --store DIR   where the symbols are (default: $PERFPIPE_STORE, else your cache)\n"
            "  --extract     add the symbols that FILE carries to the store, and write nothing\n"
            "  --from DIR    also add what this other store has for FILE's stamped mappings\n"
            "\n"
            "example:\n"
            "  perf record -g -o - -- ./app | idinject | jitmapmerge | symembed >perf.data\n",
    .options =
        (const struct option[]){
            {"store", required_argument, NULL, OPTION_STORE},
            {"extract", no_argument, NULL, OPTION_EXTRACT},
            {"from", required_argument, NULL, OPTION_FROM},
            {0},
        },
};

struct id_list {
    struct intern seen;
    struct build_id *ids;
    size_t capacity;
    bool stamped; /* some mapping has one of its own */
};

static void gather(struct id_list *list, const struct record *record)
{
    struct mmap_record mmap;
    struct build_id_record entry = {0};
    if (mmap_parse(record, &mmap)) {
        entry.id = mmap.id;
        list->stamped |= mmap.id.size != 0;
    } else {
        build_id_parse(record, &entry);
    }
    if (!entry.id.size)
        return;
    u32 index = intern_add(&list->seen, &entry.id, sizeof entry.id);
    GROW(list->ids, list->capacity, index + 1);
    list->ids[index] = entry.id;
}

/* `writer` may be NULL. */
static int read_all(struct reader *reader, struct writer *writer, struct id_list *list,
                    struct error *err)
{
    struct record record;
    int status;
    while ((status = reader_next(reader, &record, err)) > 0 && !(writer && writer_failed(writer))) {
        gather(list, &record);
        if (writer)
            writer_record(writer, &record);
    }
    return MIN(status, 0);
}

static int embed(struct reader *reader, const char *store, struct id_list *list, struct error *err)
{
    if (lseek(STDOUT_FILENO, 0, SEEK_CUR) != 0 || fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND) {
        fail(err, ESPIPE, "cannot write the output: it is not the start of a file");
        error_fix(err, "redirect it with >FILE");
        return -ESPIPE;
    }
    struct writer *writer = writer_file(STDOUT_FILENO);
    cli_drain_on_interrupt(reader_fd(reader));
    int status = read_all(reader, writer, list, err);
    int closed = writer_close(writer, status < 0 ? NULL : err);
    if (status < 0 || closed < 0)
        return -EIO;
    return store_embed(store, list->ids, list->seen.count, STDOUT_FILENO, err);
}

static int extract(struct reader *reader, const char *store, const char *from, struct id_list *list,
                   struct error *err)
{
    reader_set_quiet(reader);
    int status = read_all(reader, NULL, list, err);
    for (u32 i = 0; from && list->stamped && i < list->seen.count && status == 0; i++)
        status = store_copy(store, from, &list->ids[i], err);
    return status < 0 ? status : store_extract(store, reader_fd(reader), err);
}

TOOL_MAIN(symembed)
{
    const char *store_option = NULL, *from = NULL;
    bool extracting = false;
    for (int option; (option = cli_next(&cli, argc, argv)) != -1;) {
        if (option == OPTION_STORE)
            store_option = optarg;
        else if (option == OPTION_FROM)
            from = optarg;
        else
            extracting = true;
    }
    if (from && !extracting)
        cli_misuse("--from goes with --extract");
    const char *path = cli_input(argc, argv);
    if (!extracting)
        cli_refuse_terminal();
    signal(SIGXFSZ, SIG_IGN);

    struct error err;
    struct reader *reader = reader_open(path, &err);
    if (!reader)
        return msg_report(&err);
    struct id_list list = {0};
    char *store = store_locate(store_option);
    int status =
        extracting ? extract(reader, store, from, &list, &err) : embed(reader, store, &list, &err);
    intern_free(&list.seen);
    free(list.ids);
    free(store);
    reader_close(reader);
    return status < 0 ? msg_report(&err) : 0;
}
