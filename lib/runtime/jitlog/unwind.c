#include "runtime/jitlog/unwind.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/ivmap.h"
#include "base/map.h"
#include "os/gate.h"
#include "runtime/calls.h"
#include "runtime/jitlog/jitlog.h"
#include "stream/sideband.h"
#include "symbols/cfi/table.h"

enum {
    /* Most runtimes write no unwind records, and their dumps are large: stop reading those. */
    BARE_LOADS_MAX = 256,
    UNWIND_SIZE_MAX = 1 << 20,
    RETIRED_KEPT = 32,
    PROLOGUE_SIZE = 16,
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

struct jit_frames {
    struct calls calls;
    struct map dump_by_pid;
    s32 retired[RETIRED_KEPT];
    size_t retired_count;
    /* Trampolines repeat one record thousands of times, so equal ones share a table. */
    struct intern records;
    struct cfi_table **tables;
    size_t table_capacity;
};

/* Once the process is gone, only the inode shows that the file at its path is the one it mapped. */
static int open_orphan(const struct mmap_record *mmap)
{
    struct stat info;
    struct gate *own = gate_open_root("/", NULL);
    int handle = gate_resolve(own, mmap->path), fd = -1;
    if (handle >= 0 && fstat(handle, &info) == 0 && info.st_ino == mmap->inode) {
        struct gate *owner = gate_open_root("/", &info);
        fd = gate_reopen(owner, handle, O_RDONLY, NULL);
        gate_close(owner);
    }
    if (handle >= 0)
        close(handle);
    gate_close(own);
    return fd;
}

static void free_dump(struct dump *dump)
{
    if (dump->log)
        jitlog_close(dump->log);
    ivmap_free(&dump->code);
    free(dump->loads);
    free(dump);
}

static void forget(struct jit_frames *frames, s32 pid)
{
    struct dump *dump = map_get(&frames->dump_by_pid, (u32)pid);
    if (!dump)
        return;
    free_dump(dump);
    map_remove(&frames->dump_by_pid, (u32)pid);
}

static void follow_dump(struct jit_frames *frames, const struct mmap_record *mmap)
{
    int fd = gate_open_once(mmap->pid, mmap->path, NULL);
    if (fd < 0 && (fd = open_orphan(mmap)) < 0)
        return;
    forget(frames, mmap->pid);
    struct dump *dump = xcalloc(1, sizeof *dump);
    dump->log = jitlog_from_fd(fd, mmap->path);
    map_put(&frames->dump_by_pid, (u32)mmap->pid)->pointer = dump;
}

/* The process has ended. Its dump stays a while, since its last samples may still come. */
static void retire(struct jit_frames *frames, s32 pid)
{
    struct dump *dump = map_get(&frames->dump_by_pid, (u32)pid);
    if (!dump || dump->retired)
        return;
    s32 *oldest = &frames->retired[frames->retired_count++ % RETIRED_KEPT];
    const struct dump *old = map_get(&frames->dump_by_pid, (u32)*oldest);
    if (old && old->retired)
        forget(frames, *oldest);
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

/* The row for the code that was at `address` at `time`, or NULL. */
static const struct cfi_row *row_at(struct jit_frames *frames, const struct cfi_arch *arch, s32 pid,
                                    u64 time, u64 address)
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

static void give_row(struct jit_frames *frames, struct walk_frame *frame)
{
    if (frame->site.kind == SITE_JIT)
        frame->site.row = row_at(frames, frame->arch, frame->process->pid, frame->sample->who.time,
                                 frame->regs.pc - !frame->interrupted);
}

static bool sets_up_record(const struct walk_frame *frame, u64 function)
{
    for (u64 offset = 0; offset <= PROLOGUE_SIZE; offset += 4) {
        const struct cfi_row *row = sites_find(frame->sites, function + offset).row;
        if (!row || row->frame_record)
            return row;
    }
    return false;
}

/* A frame pointer has led from code with no row to `address`. If the call there is to a function
 * with a row and a record of its own, that record was followed, and the function was skipped. */
static void check_arrival(struct jit_frames *frames, struct walk_frame *frame, u64 address)
{
    const struct cfi_row *row = sites_find(frame->sites, address - 1).row;
    if (!row || row->kind == CFI_SIGNAL)
        return;
    struct call call = call_before(&frames->calls, frame, address);
    if (call.kind == CALL_NONE || (call.kind == CALL_DIRECT && sets_up_record(frame, call.target)))
        walk_may_skip(frame);
}

static enum hook_result step(void *state, struct walk_frame *frame)
{
    if (frame->guessed)
        check_arrival(state, frame, frame->regs.pc);
    give_row(state, frame);
    return HOOK_PASS;
}

static enum hook_result follow(void *state, struct walk_frame *frame, u64 next)
{
    give_row(state, frame);
    if (next && !frame->site.row)
        check_arrival(state, frame, next);
    return HOOK_PASS;
}

static void take_record(void *state, const struct record *record)
{
    struct mmap_record mmap;
    struct comm_record comm;
    struct task_record task;
    if (comm_parse(record, &comm) && comm.exec)
        forget(state, comm.pid);
    else if (mmap_parse(record, &mmap) && !(record->misc & PERF_RECORD_MISC_MMAP_DATA) &&
             jitlog_is_dump_path(mmap.path, NULL))
        follow_dump(state, &mmap);
    else if (record->type == PERF_RECORD_EXIT && task_parse(record, &task) && task.pid == task.tid)
        retire(state, task.pid);
}

static void *open_hook(struct walk_host *host, const char *store)
{
    (void)store;
    struct jit_frames *frames = xcalloc(1, sizeof *frames);
    frames->calls.host = host;
    return frames;
}

static void close_hook(void *state)
{
    struct jit_frames *frames = state;
    MAP_EACH(slot, &frames->dump_by_pid)
    {
        free_dump(slot->pointer);
    }
    for (u32 i = 0; i < frames->records.count; i++)
        cfi_close(frames->tables[i]);
    free(frames->tables);
    intern_free(&frames->records);
    map_free(&frames->dump_by_pid);
    free(frames);
}

const struct walk_hook jitdump_unwind_hook = {.open = open_hook,
                                              .close = close_hook,
                                              .record = take_record,
                                              .step = step,
                                              .follow = follow,
                                              .skips_described = true};
