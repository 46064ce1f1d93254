#include "runtime/process/unflushed.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "os/maps.h"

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

static bool is_stream_of(const struct stream *stream, const struct jit_process *process,
                         const struct stat *file)
{
    if ((stream->flags & 0xffff0000U) != STREAM_MAGIC || stream->descriptor <= STDERR_FILENO)
        return false;
    struct stat held;
    int fd = gate_open_held(process->gate, stream->descriptor, &held);
    if (fd < 0)
        return false;
    close(fd);
    return held.st_ino == file->st_ino && held.st_dev == file->st_dev;
}

static u64 search_range(int memory, u64 start, u64 end, const struct jit_process *process,
                        const struct stat *file)
{
    u8 *chunk = xmalloc(SEARCH_CHUNK + sizeof(struct stream));
    u64 found = 0;
    for (u64 at = start; at < end && !found; at += SEARCH_CHUNK) {
        size_t got = gate_memory_read(memory, at, chunk, SEARCH_CHUNK + sizeof(struct stream));
        for (size_t i = 0; i + sizeof(struct stream) <= got && !found; i += MALLOC_ALIGNMENT) {
            struct stream stream;
            memcpy(&stream, chunk + i, sizeof stream);
            found = is_stream_of(&stream, process, file) ? at + i : 0;
        }
    }
    free(chunk);
    return found;
}

static u64 search_heap(int memory, const struct jit_process *process, const struct stat *file)
{
    struct proc_maps maps = {0};
    u64 found = 0;
    u64 allowance = SEARCH_MAX;
    proc_maps(process->pid, &maps);
    for (size_t i = 0; i < maps.count && !found; i++) {
        const struct proc_mapping *heap = &maps.items[i];
        if (strcmp(heap->path, "[heap]") != 0)
            continue;
        u64 size = MIN(heap->end - heap->start, allowance);
        found = search_range(memory, heap->start, heap->start + size, process, file);
        allowance -= size;
    }
    proc_maps_free(&maps);
    return found;
}

/* The writer runs on, so this holds only if neither its buffer nor its file moved meanwhile. */
static bool read_buffer(int memory, u64 address, const struct jit_process *process, int fd,
                        const struct stat *file, struct buf *out)
{
    struct stream before;
    struct stream after;
    struct stat file_after;
    if (!gate_memory_read_all(memory, address, &before, sizeof before) ||
        !is_stream_of(&before, process, file))
        return false;
    u64 size = before.write_next - before.write_base;
    out->size = 0;
    return size && size <= BUFFER_MAX &&
           gate_memory_read_all(memory, before.write_base, buf_extend(out, size), size) &&
           gate_memory_read_all(memory, address, &after, sizeof after) &&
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
    int memory = gate_memory_open(process->pid);
    if (memory >= 0 && !unflushed->stream)
        unflushed->stream = search_heap(memory, process, &file);
    /* It may map its dump before it opens a stream on it. */
    unflushed->searched = monotonic_ns() > proc_start_monotonic_ns(&process->stat) + NS_PER_SECOND;
    if (memory < 0)
        return false;
    bool found = unflushed->stream &&
                 read_buffer(memory, unflushed->stream, process, fd, &file, out) &&
                 !is_written(fd, &file, out);
    close(memory);
    *offset = file.st_size;
    return found;
}
