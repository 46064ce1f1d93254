#include <errno.h>
#include <minizip/unzip.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/intern.h"
#include "report/archive/zip.h"

enum {
    CHUNK_SIZE = 256 * 1024,
    FLAG_ENCRYPTED = 1,
};

/* Where an entry's bytes go. Any of these may be unset. */
struct sink {
    int fd;
    struct buf *memory;
    XXH3_state_t *hash; /* takes the bytes as they are stored, still deflated */
};

static int damaged(const struct zip_reader *zip, const char *entry, const char *why,
                   struct error *err)
{
    if (entry)
        fail(err, EBADMSG, "'%s' is a damaged zip: its entry '%s' %s", zip->path, entry, why);
    else
        fail(err, EBADMSG, "'%s' is a damaged zip: %s", zip->path, why);
    error_fix(err, "copy it again in binary mode, and compare its checksum at both ends");
    return -EBADMSG;
}

static int refuse(const struct zip_reader *zip, const char *entry, const char *why,
                  struct error *err)
{
    fail(err, EPERM, "refusing '%s': its entry '%s' %s", zip->path, entry, why);
    error_fix(err, "get the archive again, as the recording wrote it");
    return -EPERM;
}

/* Windows tools write backslashes. False if the name leaves the folder. */
static bool normalize_name(const char *name, struct buf *out)
{
    if (strspn(name, "/\\") || (name[0] && name[1] == ':' && strspn(name + 2, "/\\")))
        return false;
    for (const char *at = name; *at; at += strspn(at, "/\\")) {
        size_t length = strcspn(at, "/\\");
        if (length == 2 && memcmp(at, "..", 2) == 0)
            return false;
        if (length > 1 || *at != '.') {
            buf_puts(out, out->size ? "/" : "");
            buf_add(out, at, length);
        }
        at += length;
    }
    return true;
}

static const char *objection(const unz_file_info64 *info, const char *name, struct buf *clean)
{
    mode_t type = (info->external_fa >> 16) & S_IFMT;
    if (info->size_filename != strlen(name) || !*name)
        return "has an unusable name";
    if (!normalize_name(name, clean))
        return "points outside its folder";
    if (type == S_IFLNK)
        return "is a link, which could point outside its folder";
    if (info->flag & FLAG_ENCRYPTED)
        return "is encrypted";
    if (info->compression_method && info->compression_method != Z_DEFLATED)
        return "is compressed by a method other than deflate";
    return NULL;
}

static int list_entry(struct zip_reader *zip, struct intern *seen, struct error *err)
{
    char name[ZIP_NAME_MAX + 1] = "";
    unz_file_info64 info;
    unz64_file_pos place;
    if (unzGetCurrentFileInfo64(zip->handle, &info, name, ZIP_NAME_MAX, NULL, 0, NULL, 0) ||
        unzGetFilePos64(zip->handle, &place))
        return damaged(zip, NULL, "its list of files cannot be read", err);

    struct buf clean = {0};
    const char *why = objection(&info, name, &clean);
    bool is_file = !why && clean.size && !strchr("/\\", name[strlen(name) - 1]);
    u32 known = seen->count;
    if (is_file && intern_string(seen, buf_cstr(&clean)) != known)
        why = "appears twice";
    if (is_file && !why) {
        GROW(zip->entries, zip->capacity, zip->count + 1);
        zip->entries[zip->count++] = (struct zip_entry){
            .name = xstrdup(buf_cstr(&clean)),
            .size = info.uncompressed_size,
            .packed_size = info.compressed_size,
            .directory_offset = place.pos_in_zip_directory,
            .number = place.num_of_file,
        };
    }
    buf_free(&clean);
    return why ? refuse(zip, name, why, err) : 0;
}

static int list_entries(struct zip_reader *zip, struct error *err)
{
    unz_global_info64 all;
    if (unzGetGlobalInfo64(zip->handle, &all) || all.number_entry > ZIP_ENTRIES_MAX)
        return fail(err, EFBIG, "refusing '%s': it has more than %d entries", zip->path,
                    ZIP_ENTRIES_MAX);
    struct intern seen = {0};
    int status = 0;
    for (u64 i = 0; i < all.number_entry && status == 0; i++) {
        if (i ? unzGoToNextFile(zip->handle) : unzGoToFirstFile(zip->handle))
            status = damaged(zip, NULL, "its list of files cannot be read", err);
        else
            status = list_entry(zip, &seen, err);
    }
    intern_free(&seen);
    return status;
}

int zip_open(struct zip_reader *zip, const char *path, struct error *err)
{
    struct stat file;
    *zip = (struct zip_reader){.path = path};
    if (stat(path, &file) < 0 || access(path, R_OK) < 0)
        return fail_errno(err, "cannot read '%s'", path);
    if (!S_ISREG(file.st_mode))
        return fail(err, EINVAL, "cannot read '%s': not a regular file", path);
    zip->handle = unzOpen64(path);
    if (!zip->handle)
        return damaged(zip, NULL, "its list of files is missing, as in a copy cut short", err);
    int status = list_entries(zip, err);

    /* Entries that share their bytes would multiply the work without bound. */
    u64 room = (u64)file.st_size;
    for (size_t i = 0; i < zip->count && status == 0; room -= zip->entries[i++].packed_size)
        if (zip->entries[i].packed_size > room)
            status = damaged(zip, zip->entries[i].name, "does not fit in the file", err);
    return status;
}

void zip_close(struct zip_reader *zip)
{
    if (zip->handle)
        unzClose(zip->handle);
    for (size_t i = 0; i < zip->count; i++)
        free(zip->entries[i].name);
    free(zip->entries);
    *zip = (struct zip_reader){0};
}

static int pour(struct zip_reader *zip, const struct zip_entry *entry, const struct sink *sink,
                u8 *chunk, struct error *err)
{
    u64 done = 0;
    for (int got; (got = unzReadCurrentFile(zip->handle, chunk, CHUNK_SIZE));) {
        if (got < 0)
            return damaged(zip, entry->name, "cannot be inflated", err);
        if (sink->hash)
            XXH3_64bits_update(sink->hash, chunk, (size_t)got);
        if (sink->memory)
            buf_add(sink->memory, chunk, (size_t)got);
        if (sink->fd >= 0 && write_all(sink->fd, chunk, (size_t)got) < 0)
            return fail_errno(err, "cannot unpack '%s'", entry->name);
        done += (u64)got;
        if (zip->progress)
            zip->progress(entry->name, done);
    }
    if (done != (sink->hash ? entry->packed_size : entry->size))
        return damaged(zip, entry->name, "is cut short", err);
    return 0;
}

/* minizip stops at the size that the entry declares, so a false one cannot fill the disk. */
static int read_entry(struct zip_reader *zip, const struct zip_entry *entry, struct sink sink,
                      struct error *err)
{
    unz64_file_pos place = {entry->directory_offset, entry->number};
    if (unzGoToFilePos64(zip->handle, &place) ||
        unzOpenCurrentFile2(zip->handle, NULL, NULL, sink.hash != NULL))
        return damaged(zip, entry->name, "has a bad header", err);
    u8 *chunk = xmalloc(CHUNK_SIZE);
    int status = pour(zip, entry, &sink, chunk, err);
    free(chunk);
    if (unzCloseCurrentFile(zip->handle) && status == 0)
        return damaged(zip, entry->name, "fails its checksum", err);
    return status;
}

int zip_extract(struct zip_reader *zip, const struct zip_entry *entry, int fd, struct error *err)
{
    return read_entry(zip, entry, (struct sink){.fd = fd}, err);
}

int zip_load(struct zip_reader *zip, const struct zip_entry *entry, struct buf *out,
             struct error *err)
{
    return read_entry(zip, entry, (struct sink){.fd = -1, .memory = out}, err);
}

bool zip_has_hash(struct zip_reader *zip, const struct zip_entry *entry, u64 hash)
{
    struct sink sink = {.fd = -1, .hash = XXH3_createState()};
    bool same = sink.hash && XXH3_64bits_reset(sink.hash) == XXH_OK &&
                read_entry(zip, entry, sink, NULL) == 0 && XXH3_64bits_digest(sink.hash) == hash;
    XXH3_freeState(sink.hash);
    return same;
}
