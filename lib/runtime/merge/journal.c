#include "runtime/merge/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "runtime/process/logs.h"

#define MAGIC "ppjit 1\n"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    FLUSH_SIZE = 32 << 10,
    SCAN_SIZE = 64 << 10,
    NAME_WINDOW_SIZE = 1024,
};

u8 journal_flags_of(const char *name)
{
    u8 flags = 0;
    for (unsigned number = 1; name && number <= runtime_count(); number++) {
        const struct runtime_logs *logs = jit_logs_of(runtime_numbered(number));
        if (logs->is_transient && logs->is_transient(name))
            flags |= JOURNAL_TRANSIENT;
        if (logs->is_block && logs->is_block(name))
            flags |= JOURNAL_BLOCK;
    }
    return flags;
}

u64 journal_key(const struct sample *sample)
{
    return (sample->who.time * GOLDEN_RATIO + sample->ip) * 0xff51afd7ed558ccdULL +
           (u32)sample->who.tid;
}

char *journal_folder(const char *store)
{
    return xformat("%s/jit", store);
}

char *journal_path(const char *store, u64 key)
{
    return xformat("%s/jit/%016llx", store, (unsigned long long)key);
}

u64 journal_header_key(const struct stream_header *header)
{
    static const unsigned features[] = {FEATURE_HOSTNAME, FEATURE_CMDLINE, FEATURE_CLOCK_DATA};
    u64 key = header->event_count && header->events[0]->id_count ? header->events[0]->ids[0] : 0;
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        const struct buf *feature = &header->features[features[i]];
        key = feature->size ? XXH3_64bits_withSeed(feature->data, feature->size, key) : key;
    }
    return key;
}

void journal_link(const char *store, u64 key, u64 other_key)
{
    char *path = journal_path(store, key);
    char *other = journal_path(store, other_key);
    if (link(path, other) < 0 && errno != ENOENT && errno != EEXIST)
        msg_warn("cannot link '%s' to '%s': %s", other, path, strerror(errno));
    free(path);
    free(other);
}

int journal_adopt(struct journal *journal, int fd)
{
    if (fd < 0)
        return journal->failure = -errno;
    journal->open = true;
    journal->fd = fd;
    journal->failure = lseek(fd, 0, SEEK_END) > 0 ? 0 : write_all(fd, MAGIC, MAGIC_SIZE);
    return 0;
}

int journal_create(struct journal *journal, const char *store, u64 key, struct error *err)
{
    char *folder = journal_folder(store);
    char *path = journal_path(store, key);
    make_dirs(folder, 0700);
    unlink(path);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int status = fd < 0 ? fail_errno(err, "cannot write '%s'", path) : journal_adopt(journal, fd);
    journal->failure = status < 0 ? status : journal->failure;
    journal->is_filed = status == 0;
    free(folder);
    free(path);
    return status;
}

int journal_scratch_file(struct error *err)
{
    int fd = open_scratch(err);
    int in_memory = fd < 0 ? memfd_create("jitmapmerge", MFD_CLOEXEC) : -1;
    return in_memory >= 0 ? in_memory : fd;
}

int journal_create_scratch(struct journal *journal, struct error *err)
{
    int fd = journal_scratch_file(err);
    return fd < 0 ? fd : journal_adopt(journal, fd);
}

void journal_add(struct journal *journal, const struct journal_record *record, const char *name)
{
    journal->record_count++;
    buf_add(&journal->pending, record, sizeof *record);
    buf_add(&journal->pending, name, record->name_size);
    if (journal->pending.size >= FLUSH_SIZE)
        journal_flush(journal);
}

int journal_flush(struct journal *journal)
{
    if (journal->open && !journal->failure)
        journal->failure = write_all(journal->fd, journal->pending.data, journal->pending.size);
    if (journal->open || journal->failure)
        journal->pending.size = 0;
    return journal->failure;
}

void journal_close(struct journal *journal)
{
    if (journal->open)
        close(journal->fd);
    buf_free(&journal->pending);
    *journal = (struct journal){0};
}

static const void *view(struct journal_reader *reader, u64 at, size_t size, size_t ahead)
{
    struct buf *window = &reader->window;
    if (!size)
        return "";
    if (at < reader->window_at || at + size > reader->window_at + window->size) {
        size_t wanted = MAX(size, ahead);
        window->size = 0;
        ssize_t got = pread(reader->fd, buf_extend(window, wanted), wanted, (off_t)at);
        window->size = MAX(got, 0);
        reader->window_at = at;
    }
    return at + size <= reader->window_at + window->size ? window->data + (at - reader->window_at)
                                                         : NULL;
}

bool journal_next(struct journal_reader *reader, struct journal_record *record, u64 *name_at)
{
    if (!reader->next) {
        const void *magic = view(reader, 0, MAGIC_SIZE, SCAN_SIZE);
        if (!magic || memcmp(magic, MAGIC, MAGIC_SIZE) != 0)
            return false;
        reader->next = MAGIC_SIZE;
    }
    const void *bytes = view(reader, reader->next, sizeof *record, SCAN_SIZE);
    if (!bytes)
        return false;
    memcpy(record, bytes, sizeof *record);
    *name_at = reader->next + sizeof *record;
    reader->next = *name_at + record->name_size;
    return view(reader, *name_at, record->name_size, SCAN_SIZE) != NULL;
}

const char *journal_name(struct journal_reader *reader, u64 name_at, size_t size)
{
    return view(reader, name_at, size, NAME_WINDOW_SIZE);
}
