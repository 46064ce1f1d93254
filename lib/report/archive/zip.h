/* Writes and reads zip files. The reader trusts nothing in one.
 * Functions that return int give a negative errno on failure. */
#pragma once

#include "base/buf.h"
#include "base/msg.h"

enum {
    ZIP_ENTRIES_MAX = 65534,
    ZIP_NAME_MAX = 1024,
};

/* Told now and then how many bytes of an entry are done, by one thread at a time. */
typedef void zip_progress(const char *name, u64 done);

struct zip_writer;

/* Borrows `fd`, an empty file that can seek, and `label`, its name in messages. `progress` may be
 * NULL. Returns NULL on failure. */
struct zip_writer *zip_create(int fd, const char *label, zip_progress *progress, struct error *err);

/* An entry's bytes, made on demand by one thread at a time. */
struct zip_source {
    /* Fills `block`, short of `size` only at the end. */
    size_t (*read)(void *context, u8 *block, size_t size);
    /* The entry's first bytes may be known last: `front_size` of them, not given by `read`. */
    const void *(*front)(void *context);
    u16 front_size;
    void *context;
};

int zip_add_source(struct zip_writer *zip, const char *name, const struct zip_source *source,
                   struct error *err);
/* The rest of `fd`, which may be a pipe. */
int zip_add_fd(struct zip_writer *zip, const char *name, int fd, struct error *err);
int zip_add_bytes(struct zip_writer *zip, const char *name, const void *data, size_t size,
                  struct error *err);
/* A hash of the last entry's deflated bytes, if it had no front. With it, a reader that does not
 * want that entry can tell that it is intact without inflating it. */
u64 zip_last_hash(const struct zip_writer *zip);
/* Completes the file and frees the writer. */
int zip_finish(struct zip_writer *zip, struct error *err);

struct zip_entry {
    char *name; /* relative, with single slashes and no "." or ".." */
    u64 size;
    u64 packed_size;
    u64 directory_offset;
    u64 number;
};

/* Owns its entries, which are the regular files. */
struct zip_reader {
    struct zip_entry *entries;
    size_t count;
    size_t capacity;
    const char *path; /* borrowed */
    zip_progress *progress;
    void *handle;
};

/* Refuses a damaged or encrypted file, a link, and a name that leaves the folder or is repeated.
 * Call zip_close either way. */
int zip_open(struct zip_reader *zip, const char *path, struct error *err);
void zip_close(struct zip_reader *zip);

/* Each checks the entry's size and checksum. With `fd` -1, that is all. */
int zip_extract(struct zip_reader *zip, const struct zip_entry *entry, int fd, struct error *err);
int zip_load(struct zip_reader *zip, const struct zip_entry *entry, struct buf *out,
             struct error *err);
/* Whether the entry's deflated bytes have this zip_last_hash. */
bool zip_has_hash(struct zip_reader *zip, const struct zip_entry *entry, u64 hash);
