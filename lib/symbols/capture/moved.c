#include "symbols/capture/moved.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "os/gate.h"
#include "os/maps.h"
#include "symbols/elf/elffile.h"

enum {
    PAGE = 4096,
    PAGES_COMPARED_MAX = 256,
    /* Breakpoints and probes change a few bytes. */
    BYTES_PER_DIFFERENCE = 1000,
    /* The memory is mapped first, and filled a moment later. */
    ATTEMPTS = 4,
    PAUSE_US = 2000,
    PROCESSES_MAX = 64,
};

/* The mappings of one file that follow one another, with nothing but other memory between them. */
struct loaded_file {
    u64 start, end; /* from where the file's first byte would be */
    struct proc_mapping first;
};

struct loaded_files {
    struct loaded_file *items;
    size_t count;
    size_t capacity;
};

static void free_files(struct loaded_files *files)
{
    for (size_t i = 0; files && i < files->count; i++)
        free((char *)files->items[i].first.path);
    if (files)
        free(files->items);
    free(files);
}

void moved_forget(struct moved_code *moved, pid_t pid)
{
    free_files(map_get(&moved->maps_by_pid, (u32)pid));
    map_remove(&moved->maps_by_pid, (u32)pid);
}

void moved_free(struct moved_code *moved)
{
    MAP_EACH(slot, &moved->maps_by_pid)
    free_files(slot->pointer);
    map_free(&moved->maps_by_pid);
}

static bool is_same_file(const struct proc_mapping *a, const struct proc_mapping *b)
{
    return a->inode == b->inode && a->major == b->major && a->minor == b->minor;
}

/* Code may have been moved to a file of hugetlbfs, which then lies amid the binary's mappings. */
static struct loaded_file *file_continued_by(struct loaded_files *files,
                                             const struct proc_mapping *mapping)
{
    for (size_t back = 1; back <= MIN(files->count, 2) && mapping->offset; back++)
        if (is_same_file(&files->items[files->count - back].first, mapping))
            return &files->items[files->count - back];
    return NULL;
}

static struct loaded_files *read_files(pid_t pid)
{
    struct loaded_files *files = xcalloc(1, sizeof *files);
    struct proc_maps maps = {0};
    size_t count = proc_maps(pid, &maps) < 0 ? 0 : maps.count;
    for (const struct proc_mapping *mapping = maps.items; count--; mapping++) {
        if (!mapping->inode || mapping->shared || mapping->path[0] != '/' ||
            starts_with(mapping->path, "/anon_hugepage"))
            continue;
        struct loaded_file *file = file_continued_by(files, mapping);
        if (!file) {
            GROW(files->items, files->capacity, files->count + 1);
            file = &files->items[files->count++];
            file->start = mapping->start - MIN(mapping->start, mapping->offset);
            file->first = *mapping;
            file->first.path = xstrdup(mapping->path);
        }
        file->end = mapping->end;
    }
    proc_maps_free(&maps);
    return files;
}

/* A library may have been unloaded since the list was made, and its place given to a JIT. */
static bool is_still_loaded(pid_t pid, const struct loaded_file *file)
{
    struct loaded_files *now = read_files(pid);
    bool found = false;
    for (size_t i = 0; i < now->count; i++)
        found |= is_same_file(&now->items[i].first, &file->first) && now->items[i].end == file->end;
    free_files(now);
    return found;
}

static struct elffile *open_binary(pid_t pid, const struct proc_mapping *mapping)
{
    struct gate *gate = gate_open(pid);
    dev_t device = makedev(mapping->major, mapping->minor);
    int fd = gate_open_mapping(gate, mapping->start, mapping->end, NULL);
    if (fd < 0)
        fd = gate_open_mapped(gate, mapping->path, device, mapping->inode, NULL);
    struct stat info;
    if (fd < 0 && (fd = gate_open_program(gate, &info)) >= 0 && info.st_ino != mapping->inode) {
        close(fd);
        fd = -1;
    }
    gate_close(gate);
    return elffile_open(fd);
}

/* Compares pages that are spread evenly from `start` to `end`, which are linked addresses. */
static bool holds_code(int memory, struct elffile *file, u64 bias, u64 start, u64 end)
{
    u64 pages = (end - start + PAGE - 1) / PAGE, taken = MIN(pages, PAGES_COMPARED_MAX);
    u64 compared = 0, different = 0;
    for (u64 i = 0; i < taken; i++) {
        u8 ours[PAGE], theirs[PAGE];
        u64 at = start + (taken > 1 ? i * (pages - 1) / (taken - 1) : 0) * PAGE;
        size_t size = MIN(end - at, PAGE);
        if (!elffile_read(file, at, ours, size) ||
            !gate_memory_read_all(memory, bias + at, theirs, size))
            return false;
        compared += size;
        for (size_t byte = 0; byte < size; byte++)
            different += ours[byte] != theirs[byte];
    }
    return different <= compared / BYTES_PER_DIFFERENCE;
}

static bool is_proved(pid_t pid, struct elffile *file, u64 bias, u64 start, u64 end)
{
    int memory = gate_memory_open(pid);
    bool proved = false;
    for (int attempt = 0; memory >= 0 && !proved && attempt < ATTEMPTS; attempt++) {
        if (attempt)
            usleep(PAUSE_US);
        proved = holds_code(memory, file, bias, start, end);
    }
    if (memory >= 0)
        close(memory);
    return proved;
}

/* What is added to a linked address. Of two segments that share a page, a mapping is the later's.
 */
static bool find_bias(const struct elf_layout *layout, const struct proc_mapping *mapping,
                      u64 *bias)
{
    bool found = false;
    for (size_t i = 0; i < layout->segment_count && !(found && !mapping->offset); i++) {
        const struct elf_segment *segment = &layout->segments[i];
        if (mapping->offset + PAGE <= segment->offset ||
            mapping->offset >= segment->offset + segment->file_size)
            continue;
        *bias = mapping->start - mapping->offset + segment->offset - segment->address;
        found = true;
    }
    return found;
}

static bool place_in_binary(struct elffile *file, const struct proc_mapping *mapping,
                            struct mmap_record *mmap)
{
    const struct elf_layout *layout = elffile_layout(file);
    u64 bias;
    if (!find_bias(layout, mapping, &bias))
        return false;
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct elf_segment *segment = &layout->segments[i];
        u64 start = MAX(mmap->start, bias + segment->address);
        u64 end = MIN(mmap->start + mmap->length, bias + segment->address + segment->file_size);
        if (!(segment->flags & PF_X) || start >= end)
            continue;
        bool proved = is_proved(mmap->pid, file, bias, start - bias, end - bias);
        mmap->start = start - start % PAGE;
        mmap->length = end + -end % PAGE - mmap->start;
        mmap->pgoff = mmap->start - bias - segment->address + segment->offset;
        mmap->major = proved ? mapping->major : 0;
        mmap->minor = proved ? mapping->minor : 0;
        mmap->inode = proved ? mapping->inode : 0;
        mmap->generation = 0;
        mmap->path = proved ? mapping->path : MOVED_UNPROVED_PATH;
        return true;
    }
    return false;
}

bool moved_find(struct moved_code *moved, const struct mmap_record *mmap,
                struct mmap_record *as_file)
{
    if (moved->maps_by_pid.count >= PROCESSES_MAX && !map_find(&moved->maps_by_pid, (u32)mmap->pid))
        moved_free(moved);
    struct map_slot *slot = map_put(&moved->maps_by_pid, (u32)mmap->pid);
    if (!slot->pointer)
        slot->pointer = read_files(mmap->pid);
    struct loaded_files *files = slot->pointer;
    for (struct loaded_file *file = files->items; file < files->items + files->count; file++) {
        if (mmap->start >= file->end || mmap->start + mmap->length <= file->start ||
            (file->first.inode == mmap->inode && file->first.minor == mmap->minor))
            continue;
        struct elffile *binary = open_binary(mmap->pid, &file->first);
        *as_file = *mmap;
        bool placed = binary && place_in_binary(binary, &file->first, as_file);
        elffile_close(binary);
        if (placed && is_still_loaded(mmap->pid, file))
            return true;
        if (placed || !binary)
            file->end = 0;
    }
    return false;
}
