#include "jitproc/unflushed.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "procfs/maps.h"

#define STREAM_MAGIC 0xfbad0000U

enum {
    SEARCH_MAX = 16 << 20, /* a runtime opens its log early */
    SEARCH_CHUNK = 64 << 10,
    MALLOC_ALIGNMENT = 16,
    BUFFER_MAX = 4 << 20,
};

/* The front of glibc's FILE, which its ABI fixes. */
struct stream {
    u32 flags;
    u64 reading[3];
    u64 write_base;
    u64 write_next;
    u64 others[8];
    s32 descriptor;
};

static bool is_stream_of(const struct stream *stream, pid_t pid, const struct stat *file)
{
    if ((stream->flags & 0xffff0000U) != STREAM_MAGIC || stream->descriptor <= STDERR_FILENO)
        return false;
    char name[32];
    snprintf(name, sizeof name, "fd/%d", stream->descriptor);
    int handle = proc_open(pid, name, O_PATH);
    if (handle < 0)
        return false;
    struct stat held;
    bool same =
        fstat(handle, &held) == 0 && held.st_ino == file->st_ino && held.st_dev == file->st_dev;
    close(handle);
    return same;
}

static u64 search_range(int memory, u64 start, u64 end, pid_t pid, const struct stat *file)
{
    u8 *chunk = xmalloc(SEARCH_CHUNK + sizeof(struct stream));
    u64 found = 0;
    for (u64 at = start; at < end && !found; at += SEARCH_CHUNK) {
        ssize_t got = pread(memory, chunk, SEARCH_CHUNK + sizeof(struct stream), (off_t)at);
        for (ssize_t i = 0; i + (ssize_t)sizeof(struct stream) <= got && !found;
             i += MALLOC_ALIGNMENT) {
            struct stream stream;
            memcpy(&stream, chunk + i, sizeof stream);
            found = is_stream_of(&stream, pid, file) ? at + i : 0;
        }
    }
    free(chunk);
    return found;
}

static u64 search_heap(int memory, pid_t pid, const struct stat *file)
{
    struct proc_maps maps = {0};
    u64 found = 0;
    u64 allowance = SEARCH_MAX;
    proc_maps(pid, &maps);
    for (size_t i = 0; i < maps.count && !found; i++) {
        const struct proc_mapping *heap = &maps.items[i];
        if (strcmp(heap->path, "[heap]") != 0)
            continue;
        u64 size = MIN(heap->end - heap->start, allowance);
        found = search_range(memory, heap->start, heap->start + size, pid, file);
        allowance -= size;
    }
    proc_maps_free(&maps);
    return found;
}

/* The writer runs on, so this holds only if neither its buffer nor its file moved meanwhile. */
static bool read_buffer(int memory, u64 address, pid_t pid, int fd, const struct stat *file,
                        struct buf *out)
{
    struct stream before;
    struct stream after;
    struct stat file_after;
    if (pread_all(memory, &before, sizeof before, address) < 0 || !is_stream_of(&before, pid, file))
        return false;
    u64 size = before.write_next - before.write_base;
    out->size = 0;
    return size && size <= BUFFER_MAX &&
           pread_all(memory, buf_extend(out, size), size, before.write_base) == 0 &&
           pread_all(memory, &after, sizeof after, address) == 0 &&
           after.write_next == before.write_next && fstat(fd, &file_after) == 0 &&
           file_after.st_size == file->st_size;
}

/* Just after a write, the buffer still holds what the file already has. */
static bool is_written(int fd, const struct stat *file, const struct buf *bytes)
{
    if ((u64)file->st_size < bytes->size)
        return false;
    u8 *end = xmalloc(bytes->size);
    bool same = pread_all(fd, end, bytes->size, file->st_size - bytes->size) == 0 &&
                memcmp(end, bytes->data, bytes->size) == 0;
    free(end);
    return same;
}

bool unflushed_read(struct unflushed *unflushed, const struct jit_process *process, int fd,
                    struct buf *out, u64 *offset)
{
    struct stat file;
    if ((unflushed->searched && !unflushed->stream) || fstat(fd, &file) < 0)
        return false;
    int memory = proc_open(process->pid, "mem", O_RDONLY);
    if (memory >= 0 && !unflushed->stream)
        unflushed->stream = search_heap(memory, process->pid, &file);
    /* It may map its dump before it opens a stream on it. */
    unflushed->searched = monotonic_ns() > proc_start_monotonic_ns(&process->stat) + NS_PER_SECOND;
    if (memory < 0)
        return false;
    bool found = unflushed->stream &&
                 read_buffer(memory, unflushed->stream, process->pid, fd, &file, out) &&
                 !is_written(fd, &file, out);
    close(memory);
    *offset = file.st_size;
    return found;
}
