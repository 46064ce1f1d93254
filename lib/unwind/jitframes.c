#include "unwind/jitframes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/ivmap.h"
#include "jitlog/jitlog.h"
#include "procfs/root.h"

enum {
    /* Most runtimes write no unwind records, and their dumps are large: stop reading those. */
    BARE_LOADS_MAX = 256,
    UNWIND_SIZE_MAX = 1 << 20,
};

struct load {
    u64 time;
    u32 record;
};

struct dump {
    struct jitlog *log; /* NULL once it has proved to hold none */
    bool retired;
    u64 read_at;
    size_t bare_loads;
    struct ivmap code; /* values are indexes into `loads`; offsets are from a method's start */
    struct load *loads;
    size_t load_count;
    size_t load_capacity;
};

/* Once the process is gone, only the inode shows that the file at its path is the same one. */
static int open_dump(const struct mmap_record *mmap)
{
    struct stat info;
    int fd = proc_open_file(mmap->pid, mmap->path, &info);
    if (fd >= 0)
        return fd;
    fd = open_regular(open(mmap->path, O_PATH | O_CLOEXEC), &info);
    if (fd < 0 || info.st_ino == mmap->inode)
        return fd;
    close(fd);
    return -1;
}

void jit_frames_mapped(struct jit_frames *frames, const struct mmap_record *mmap)
{
    int fd = jitlog_is_dump_path(mmap->path, NULL) ? open_dump(mmap) : -1;
    if (fd < 0)
        return;
    jit_frames_forget(frames, mmap->pid);
    struct dump *dump = xcalloc(1, sizeof *dump);
    dump->log = jitlog_from_fd(fd, mmap->path);
    map_put(&frames->dump_by_pid, (u32)mmap->pid)->pointer = dump;
}

static void free_dump(struct dump *dump)
{
    if (dump->log)
        jitlog_close(dump->log);
    ivmap_free(&dump->code);
    free(dump->loads);
    free(dump);
}

void jit_frames_forget(struct jit_frames *frames, s32 pid)
{
    struct dump *dump = map_get(&frames->dump_by_pid, (u32)pid);
    if (!dump)
        return;
    free_dump(dump);
    map_remove(&frames->dump_by_pid, (u32)pid);
}

void jit_frames_retire(struct jit_frames *frames, s32 pid)
{
    struct dump *dump = map_get(&frames->dump_by_pid, (u32)pid);
    if (!dump || dump->retired)
        return;
    s32 *oldest = &frames->retired[frames->retired_count++ % JIT_RETIRED_KEPT];
    const struct dump *old = map_get(&frames->dump_by_pid, (u32)*oldest);
    if (old && old->retired)
        jit_frames_forget(frames, *oldest);
    dump->retired = true;
    *oldest = pid;
}

/* A kept record is the distance of its .eh_frame from the method's start, then those bytes. */
static u32 keep_record(struct jit_frames *frames, const struct jit_entry *entry, size_t size)
{
    struct buf record = {0};
    buf_u64(&record, (entry->size + 7) & ~7ULL);
    buf_add(&record, entry->unwind, size);
    u32 id = intern_add(&frames->records, record.data, record.size);
    buf_free(&record);
    GROW(frames->tables, frames->table_capacity, id + 1);
    return id;
}

static void add_entry(struct jit_frames *frames, struct dump *dump, const struct jit_entry *entry)
{
    struct interval range = {.start = entry->start, .end = entry->start + entry->size};
    struct load load = {.time = jitlog_info(dump->log)->arch_clock ? 0 : entry->time};
    const struct interval *moved = entry->name ? NULL : ivmap_find(&dump->code, entry->moved_from);
    size_t size = entry->unwind_size - MIN(entry->unwind_header_size, entry->unwind_size);
    if (moved) {
        load.record = dump->loads[(uintptr_t)moved->value].record;
    } else if (size && size <= UNWIND_SIZE_MAX) {
        load.record = keep_record(frames, entry, size);
    } else {
        dump->bare_loads++;
        ivmap_erase(&dump->code, range.start, range.end);
        return;
    }
    GROW(dump->loads, dump->load_capacity, dump->load_count + 1);
    range.value = (void *)(uintptr_t)dump->load_count;
    dump->loads[dump->load_count++] = load;
    ivmap_put(&dump->code, range);
}

static void catch_up(struct jit_frames *frames, struct dump *dump)
{
    dump->read_at = monotonic_ns();
    jitlog_rewind_if_rewritten(dump->log);
    struct jit_entry entry;
    int status;
    while ((status = jitlog_next(dump->log, &entry, NULL)) > JITLOG_END) {
        if (status == JITLOG_ENTRY)
            add_entry(frames, dump, &entry);
        if (!dump->load_count && dump->bare_loads > BARE_LOADS_MAX) {
            jitlog_close(dump->log);
            dump->log = NULL;
            return;
        }
    }
}

const struct cfi_row *jit_frames_row(struct jit_frames *frames, const struct cfi_arch *arch,
                                     s32 pid, u64 time, u64 address)
{
    struct dump *dump = map_get(&frames->dump_by_pid, (u32)pid);
    if (!dump || !dump->log)
        return NULL;
    if (time >= dump->read_at)
        catch_up(frames, dump);
    const struct interval *code = ivmap_find(&dump->code, address);
    const struct load *load = code ? &dump->loads[(uintptr_t)code->value] : NULL;
    if (!load || (time && load->time > time))
        return NULL;

    struct cfi_table **table = &frames->tables[load->record];
    const struct intern_entry *record = &frames->records.entries[load->record];
    if (!*table)
        *table = cfi_from_eh_frame(arch, record->data + sizeof(u64), record->size - sizeof(u64),
                                   u64_at(record->data, 0));
    const struct cfi_row *row =
        *table ? cfi_row_at(*table, address - code->start + code->offset) : NULL;
    return row && row->kind != CFI_MISSING ? row : NULL;
}

void jit_frames_free(struct jit_frames *frames)
{
    MAP_EACH(slot, &frames->dump_by_pid)
    {
        free_dump(slot->pointer);
    }
    for (u32 i = 0; i < frames->records.count; i++)
        cfi_close(frames->tables[i]);
    free(frames->tables);
    intern_free(&frames->records);
    map_free(&frames->dump_by_pid);
}
