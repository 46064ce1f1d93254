#include "runtime/names/frames.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/names/files.h"

struct frame_entry {
    u64 start;
    u64 name_at : 40;
    u64 name_size : 16;
    u64 runtime : 8;
};

/* A store that is shared holds other recordings' files too, so each is read only when needed. */
struct frame_file {
    char *path;
    u64 written_at;
    bool loaded;
    struct journal_reader reader;
    struct buf entries; /* by address */
};

static int newest_first(const void *left, const void *right)
{
    const struct frame_file *a = left, *b = right;
    return (a->written_at < b->written_at) - (a->written_at > b->written_at);
}

static void list_files(struct frame_names *names)
{
    char *path = names_folder(names->store);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat file;
        if (!starts_with(entry->d_name, NAMES_OF_FRAMES) ||
            fstatat(dirfd(folder), entry->d_name, &file, 0) < 0 || !S_ISREG(file.st_mode))
            continue;
        GROW(names->files, names->file_capacity, names->file_count + 1);
        names->files[names->file_count++] = (struct frame_file){
            .path = xformat("%s/%s", path, entry->d_name), .written_at = ns_of(file.st_mtim)};
    }
    if (folder)
        closedir(folder);
    if (names->file_count)
        qsort(names->files, names->file_count, sizeof *names->files, newest_first);
    names->listed = true;
    free(path);
}

static int by_start(const void *left, const void *right)
{
    const struct frame_entry *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void load(struct frame_file *file)
{
    file->loaded = true;
    file->reader.fd = open(file->path, O_RDONLY | O_CLOEXEC);
    struct journal_record record;
    for (u64 name_at; journal_next(&file->reader, &record, &name_at);) {
        struct frame_entry entry = {record.start, name_at, record.name_size, record.process};
        if (record.kind == JOURNAL_FRAME)
            buf_add(&file->entries, &entry, sizeof entry);
    }
    buf_free(&file->reader.window);
    if (file->entries.size)
        qsort(file->entries.data, file->entries.size / sizeof(struct frame_entry),
              sizeof(struct frame_entry), by_start);
}

bool frame_names_find(struct frame_names *names, u64 address, struct frame_name *name)
{
    if (!names->listed)
        list_files(names);
    struct frame_entry wanted = {.start = address - address % made_up_size(address)};
    for (size_t i = 0; i < names->file_count; i++) {
        struct frame_file *file = &names->files[i];
        if (!file->loaded)
            load(file);
        const struct frame_entry *entry =
            file->entries.size
                ? bsearch(&wanted, file->entries.data, file->entries.size / sizeof wanted,
                          sizeof wanted, by_start)
                : NULL;
        const char *text =
            entry ? journal_name(&file->reader, entry->name_at, entry->name_size) : NULL;
        /* The address is also the name's checksum. */
        if (text && names_made_up_start(text, entry->name_size, address_has_lines(address)) ==
                        wanted.start) {
            *name = (struct frame_name){wanted.start, runtime_numbered(entry->runtime), text,
                                        entry->name_size};
            return true;
        }
    }
    return false;
}

void frame_names_free(struct frame_names *names)
{
    for (size_t i = 0; i < names->file_count; i++) {
        struct frame_file *file = &names->files[i];
        if (file->loaded && file->reader.fd >= 0)
            close(file->reader.fd);
        buf_free(&file->reader.window);
        buf_free(&file->entries);
        free(file->path);
    }
    free(names->files);
    *names = (struct frame_names){0};
}
