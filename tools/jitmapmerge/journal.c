#include "journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

#define MAGIC "ppjit 1\n"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    FLUSH_SIZE = 256 << 10,
    SCAN_SIZE = 256 << 10,
    NAME_WINDOW_SIZE = 1024,
};

u64 journal_key(const struct sample *sample)
{
    return (sample->who.time * 0x9e3779b97f4a7c15ULL + sample->ip) * 0xff51afd7ed558ccdULL +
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

static int begin(struct journal *journal, int fd)
{
    journal->open = true;
    journal->fd = fd;
    journal->failure = write_all(fd, MAGIC, MAGIC_SIZE);
    return 0;
}

int journal_create(struct journal *journal, const char *store, u64 key, struct error *err)
{
    char *folder = journal_folder(store);
    char *path = journal_path(store, key);
    make_dirs(folder, 0700);
    unlink(path);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int status = fd < 0 ? fail_errno(err, "cannot write '%s'", path) : begin(journal, fd);
    journal->failure = status < 0 ? status : journal->failure;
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
    return fd < 0 ? fd : begin(journal, fd);
}

void journal_add(struct journal *journal, const struct journal_record *record, const char *name)
{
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
