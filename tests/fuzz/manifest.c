/* An archive's manifest, through each of its readers: as a manifest, and as a verdict to show or to
 * pack. What is packed must be a manifest again. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "report/archive/tracezip.h"
#include "report/profile/verdict.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static char folder[] = "/dev/shm/fuzz-manifest-XXXXXX";
static char *path;

static void clean_up(void)
{
    unlink(path);
    rmdir(folder);
}

static void read_as_manifest(const u8 *data, size_t size)
{
    struct error err;
    struct buf text = {0};
    u64 hash;
    buf_add(&text, data, size);
    json_t *manifest = tracezip_manifest_parse(&text, "input", &err);
    tracezip_manifest_text_hash(manifest, &hash);
    tracezip_print_notes(folder, &err);
    json_decref(manifest);
    buf_free(&text);
}

static void read_as_verdict(void)
{
    struct error err;
    struct profile profile = {0};
    *PROFILE_APPEND(&profile, trace) = (struct profile_trace){0};
    verdict_read(&profile, 0, path, &err);
    profile_free(&profile);
}

static void pack(bool as_verdict)
{
    struct error err;
    struct buf text = {0};
    struct pack_options options = {.name = "t", .verdict = as_verdict ? path : NULL, .notes = path};
    if (tracezip_manifest_make(&options, NULL, &text, &err) == 0) {
        json_t *manifest = tracezip_manifest_parse(&text, "output", &err);
        if (!manifest)
            abort();
        json_decref(manifest);
    }
    buf_free(&text);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    if (!path) {
        path = xformat("%s/" ARCHIVE_MANIFEST, mkdtemp(folder));
        atexit(clean_up);
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (write_all(fd, data, size) < 0)
        abort();
    close(fd);
    read_as_manifest(data, size);
    read_as_verdict();
    pack(size % 4);
    return 0;
}
