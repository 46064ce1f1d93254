/* The text of `perf script`: import it, and hold the stream that comes out to our own reader. */
#include <ftw.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "report/import/import.h"
#include "stream/reader.h"
#include "stream/sample.h"
#include "stream/writer.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static u64 count_samples(int fd)
{
    struct reader *reader = reader_from_fd(fd, "stream");
    struct record record;
    struct sample sample;
    u64 count = 0;
    while (reader_next(reader, &record, NULL) == READ_RECORD)
        count += sample_parse(&record, &sample);
    reader_close(reader);
    return count;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static void write_stream(struct script *script)
{
    char store[] = "/tmp/fuzz-script-XXXXXX";
    struct error err;
    int out = memfd_create("output", 0);
    struct writer *writer = writer_pipe(out);
    if (!mkdtemp(store) || script_write(script, store, writer, &err) < 0 ||
        writer_close(writer, &err) < 0 || lseek(out, 0, SEEK_SET) < 0 ||
        count_samples(out) != script->samples)
        abort();
    nftw(store, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct script script = {.waiting = fdopen(memfd_create("waiting", 0), "w+")};
    struct error err;
    int in = memfd_create("input", 0);
    if (write_all(in, data, size) < 0 || lseek(in, 0, SEEK_SET) < 0)
        abort();
    /* Writing makes files, which is slow, so only some inputs go that far. */
    if (script_read(&script, in, &err) == 0 && script.samples && size % 16 == 0)
        write_stream(&script);
    script_free(&script);
    close(in);
    return 0;
}
