/* Unpacks the trace's folder from our archive or perfcollect's: all of it, or nothing. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "report/archive/tracezip.h"

#define TOTAL_SIZE_MAX (64ULL << 30)

/* The most repetitive recordings shrink about 150 times, and a run of zeros 1000 times. */
enum {
    RATIO_MAX = 500,
    RATIO_APPLIES_FROM = 256 << 20,
};

struct unpacker {
    const struct unpack_options *options;
    struct zip_reader zip;
    char *root;       /* the trace's folder in the zip, with its slash; may be empty */
    json_t *manifest; /* NULL in perfcollect's archives */
    bool has_text;
    struct error *err;
};

/* The entry's path from the trace's folder, or NULL if it lies elsewhere. */
static const char *inner_name(const struct unpacker *unpacker, const struct zip_entry *entry)
{
    return starts_with(entry->name, unpacker->root) ? entry->name + strlen(unpacker->root) : NULL;
}

static const struct zip_entry *find_entry(const struct unpacker *unpacker, const char *name)
{
    for (size_t i = 0; i < unpacker->zip.count; i++) {
        const char *inner = inner_name(unpacker, &unpacker->zip.entries[i]);
        if (inner && strcmp(inner, name) == 0)
            return &unpacker->zip.entries[i];
    }
    return NULL;
}

static bool marks_a_trace(const char *name)
{
    const char *leaf = path_leaf(name);
    return leaf[0] != '.' &&
           (strcmp(leaf, ARCHIVE_MANIFEST) == 0 || strcmp(leaf, ARCHIVE_DATA) == 0 ||
            strcmp(leaf, "perfcollect.log") == 0 || ends_with(leaf, ".data.txt"));
}

/* People unpack archives and zip them again, at any depth. */
static int find_root(struct unpacker *unpacker)
{
    const char *archive = unpacker->options->archive;
    for (size_t i = 0; i < unpacker->zip.count; i++) {
        const char *name = unpacker->zip.entries[i].name;
        size_t length = (size_t)(path_leaf(name) - name);
        if (!marks_a_trace(name))
            continue;
        if (!unpacker->root)
            unpacker->root = xstrndup(name, length);
        if (strlen(unpacker->root) != length || !starts_with(name, unpacker->root)) {
            fail(unpacker->err, EINVAL, "'%s' holds several traces, in '%s' and '%.*s'", archive,
                 unpacker->root, (int)length, name);
            error_fix(unpacker->err, "unzip it, and name one of those folders");
            return -EINVAL;
        }
    }
    if (unpacker->root)
        return 0;
    fail(unpacker->err, EINVAL, "'%s' is a zip, but not a trace: it has no %s, %s or %s", archive,
         ARCHIVE_MANIFEST, ARCHIVE_DATA, ARCHIVE_TEXT);
    error_fix(unpacker->err, "name the NAME.trace.zip that collect or perfcollect wrote");
    return -EINVAL;
}

static int read_manifest(struct unpacker *unpacker)
{
    const struct zip_entry *entry = find_entry(unpacker, ARCHIVE_MANIFEST);
    const char *archive = unpacker->options->archive;
    if (!entry)
        return 0;
    if (entry->size > MANIFEST_SIZE_MAX)
        return fail(unpacker->err, EFBIG, "refusing '%s': its manifest is over the limit of %d MiB",
                    archive, MANIFEST_SIZE_MAX >> 20);
    struct buf text = {0};
    int status = zip_load(&unpacker->zip, entry, &text, unpacker->err);
    if (status == 0 &&
        !(unpacker->manifest = tracezip_manifest_parse(&text, archive, unpacker->err)))
        status = -EBADMSG;
    buf_free(&text);
    return status;
}

static bool is_wanted(const struct unpacker *unpacker, const struct zip_entry *entry)
{
    const char *name = inner_name(unpacker, entry);
    if (!name || !unpacker->options->lean)
        return name != NULL;
    if (unpacker->manifest)
        return strcmp(name, ARCHIVE_TEXT) != 0 && strcmp(name, ARCHIVE_PAGE) != 0;
    if (strchr(name, '/'))
        return false;
    return !unpacker->has_text || unpacker->options->keep_data || ends_with(name, ".data.txt") ||
           ends_with(name, ".log") || (ends_with(name, ".map") && !starts_with(name, "perf-"));
}

int tracezip_check_size(const struct unpack_options *options, u64 before, u64 size, u64 packed_size,
                        const char *entry, struct error *err)
{
    u64 limit = options->limit ? options->limit : TOTAL_SIZE_MAX;
    if (size > limit - before)
        fail(err, EFBIG, "refusing '%s': unpacked, it is over the limit of %.10g MiB",
             options->archive, (double)limit / (1 << 20));
    else if (!options->limit && size > RATIO_APPLIES_FROM && size / RATIO_MAX > packed_size)
        fail(err, EFBIG, "refusing '%s': %s%s%s unpacks to over the limit of %d times its size",
             options->archive, entry ? "its entry '" : "it", entry ? entry : "", entry ? "'" : "",
             RATIO_MAX);
    else
        return 0;
    error_fix(err, "if you trust it, set PERFPIPE_UNPACK_LIMIT to a size such as 200G");
    return -EFBIG;
}

static int check_sizes(const struct unpacker *unpacker)
{
    u64 before = 0;
    int status = 0;
    for (size_t i = 0; i < unpacker->zip.count && status == 0; i++) {
        const struct zip_entry *entry = &unpacker->zip.entries[i];
        status = tracezip_check_size(unpacker->options, before, entry->size, entry->packed_size,
                                     entry->name, unpacker->err);
        before += entry->size;
    }
    return status;
}

static int check_space(const struct unpacker *unpacker, const char *folder)
{
    struct statvfs disk;
    u64 need = 0;
    for (size_t i = 0; i < unpacker->zip.count; i++)
        if (is_wanted(unpacker, &unpacker->zip.entries[i]))
            need += unpacker->zip.entries[i].size;
    if (statvfs(folder, &disk) < 0 || !disk.f_blocks || need <= (u64)disk.f_bfree * disk.f_frsize)
        return 0;
    fail(unpacker->err, ENOSPC, "cannot unpack '%s': it needs %.1f MB, more than is free at '%s'",
         unpacker->options->archive, (double)need / 1e6, unpacker->options->folder);
    error_fix(unpacker->err, "free some space, or use another disk (TMPDIR, for collect)");
    return -ENOSPC;
}

static int write_entry(struct unpacker *unpacker, const struct zip_entry *entry, const char *folder)
{
    char *path = xformat("%s/%s", folder, inner_name(unpacker, entry));
    char *parent = xstrndup(path, (size_t)(path_leaf(path) - path) - 1);
    int fd = make_dirs(parent, 0700);
    if (fd == 0)
        fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int status = fd < 0 ? fail_errno(unpacker->err, "cannot unpack '%s'", entry->name)
                        : zip_extract(&unpacker->zip, entry, fd, unpacker->err);
    if (fd >= 0 && close(fd) < 0 && status == 0)
        status = fail_errno(unpacker->err, "cannot unpack '%s'", entry->name);
    free(parent);
    free(path);
    return status;
}

/* Damage anywhere is refused, also in an entry that is not written. */
static int verify_entry(struct unpacker *unpacker, const struct zip_entry *entry)
{
    u64 hash;
    if (ends_with(entry->name, ARCHIVE_TEXT) &&
        tracezip_manifest_text_hash(unpacker->manifest, &hash) &&
        zip_has_hash(&unpacker->zip, entry, hash))
        return 0;
    return zip_extract(&unpacker->zip, entry, -1, unpacker->err);
}

static int remove_one(const char *path, const struct stat *file, int type, struct FTW *walk)
{
    (void)file, (void)type, (void)walk;
    remove(path);
    return 0;
}

static int write_folder(struct unpacker *unpacker)
{
    const char *folder = unpacker->options->folder;
    char *partial = xformat("%s.partial-XXXXXX", folder);
    if (!mkdtemp(partial)) {
        free(partial);
        return fail_errno(unpacker->err, "cannot create '%s'", folder);
    }
    int status = check_space(unpacker, partial);
    for (size_t i = 0; i < unpacker->zip.count && status == 0; i++) {
        const struct zip_entry *entry = &unpacker->zip.entries[i];
        status = is_wanted(unpacker, entry) ? write_entry(unpacker, entry, partial)
                                            : verify_entry(unpacker, entry);
    }
    if (status == 0 && rename(partial, folder) < 0)
        status = fail_errno(unpacker->err, "cannot create '%s'", folder);
    if (status < 0)
        nftw(partial, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    free(partial);
    return status;
}

int tracezip_unpack(const struct unpack_options *options, struct error *err)
{
    struct unpacker unpacker = {.options = options, .err = err};
    signal(SIGXFSZ, SIG_IGN);
    int status = zip_open(&unpacker.zip, options->archive, err);
    unpacker.zip.progress = tracezip_progress;
    if (status == 0)
        status = find_root(&unpacker);
    if (status == 0)
        status = check_sizes(&unpacker);
    if (status == 0)
        status = read_manifest(&unpacker);
    if (status == 0) {
        const struct zip_entry *text = find_entry(&unpacker, ARCHIVE_TEXT);
        unpacker.has_text = text && text->size;
        status = write_folder(&unpacker);
    }
    json_decref(unpacker.manifest);
    free(unpacker.root);
    zip_close(&unpacker.zip);
    return status;
}
