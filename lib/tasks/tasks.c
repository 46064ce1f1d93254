#include "tasks/tasks.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"
#include "perfio/sideband.h"

enum {
    /* A dying task is still sampled after its EXIT record, so its mappings outlive this many later
     * endings. */
    ENDED_KEPT = 256,
    MISC_FORK_EXEC = 1 << 13, /* perf's mark on the FORK records that it makes up at its start */
    KERNEL_PID = -1,
};

#define KERNEL_PATH "[kernel.kallsyms]"

struct list {
    void **items;
    size_t count;
    size_t capacity;
};

/* A process, and what only this file knows about it. */
struct run {
    struct process process;
    u32 live_threads;
};

struct strand {
    struct thread thread;
    bool named;
    bool exited;
};

struct tasks {
    struct list runs;
    struct list strands;
    struct list images;
    struct map run_by_pid;
    struct map strand_by_tid;
    struct intern names;
    struct intern image_keys;  /* ids are indexes into `images` */
    struct map id_by_path;     /* from a name's id to a struct build_id */
    struct map images_by_path; /* from a name's id to a struct list of those without an id */
    struct run *ended[ENDED_KEPT];
    size_t ended_count;
};

static void *list_add(struct list *list, void *item)
{
    GROW(list->items, list->capacity, list->count + 1);
    return list->items[list->count++] = item;
}

static void list_free(struct list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

static struct run *run_of(struct process *process)
{
    return (struct run *)process;
}

static const char *keep_name(struct tasks *tasks, const char *name)
{
    return intern_get(&tasks->names, intern_string(&tasks->names, name));
}

static const char *unknown_name(struct tasks *tasks, s32 tid)
{
    char name[16];
    snprintf(name, sizeof name, ":%d", tid);
    return keep_name(tasks, tid ? name : "swapper");
}

struct tasks *tasks_new(void)
{
    return xcalloc(1, sizeof(struct tasks));
}

void tasks_free(struct tasks *tasks)
{
    if (!tasks)
        return;
    for (size_t i = 0; i < tasks->runs.count; i++)
        ivmap_free(&tasks_process_at(tasks, i)->mappings);
    MAP_EACH(slot, &tasks->id_by_path)
    free(slot->pointer);
    MAP_EACH(slot, &tasks->images_by_path)
    {
        free(((struct list *)slot->pointer)->items);
        free(slot->pointer);
    }
    list_free(&tasks->runs);
    list_free(&tasks->strands);
    list_free(&tasks->images);
    map_free(&tasks->run_by_pid);
    map_free(&tasks->strand_by_tid);
    map_free(&tasks->id_by_path);
    map_free(&tasks->images_by_path);
    intern_free(&tasks->names);
    intern_free(&tasks->image_keys);
    free(tasks);
}

static void end_run(struct tasks *tasks, struct run *run)
{
    if (run->process.exited || run->process.pid == KERNEL_PID)
        return;
    run->process.exited = true;
    struct run **oldest = &tasks->ended[tasks->ended_count++ % ENDED_KEPT];
    if (*oldest && (*oldest)->process.exited) {
        ivmap_free(&(*oldest)->process.mappings);
        (*oldest)->process.generation++;
    }
    *oldest = run;
}

static struct run *begin_run(struct tasks *tasks, s32 pid, u64 time)
{
    struct map_slot *slot = map_put(&tasks->run_by_pid, (u32)pid);
    if (slot->pointer)
        end_run(tasks, slot->pointer);
    struct run *run = xcalloc(1, sizeof *run);
    run->process = (struct process){.index = tasks->runs.count,
                                    .pid = pid,
                                    .comm = unknown_name(tasks, pid),
                                    .start_time = time};
    slot->pointer = run;
    return list_add(&tasks->runs, run);
}

static struct run *find_run(struct tasks *tasks, s32 pid)
{
    struct run *run = map_get(&tasks->run_by_pid, (u32)pid);
    return run ? run : begin_run(tasks, pid, 0);
}

static struct strand *begin_strand(struct tasks *tasks, struct run *run, s32 tid)
{
    struct strand *strand = xcalloc(1, sizeof *strand);
    strand->thread = (struct thread){tid, unknown_name(tasks, tid), &run->process};
    run->live_threads++;
    map_put(&tasks->strand_by_tid, (u32)tid)->pointer = strand;
    return list_add(&tasks->strands, strand);
}

static struct strand *find_strand(struct tasks *tasks, s32 pid, s32 tid)
{
    struct strand *strand = map_get(&tasks->strand_by_tid, (u32)tid);
    if (strand && strand->thread.process->pid == pid && !strand->thread.process->exited)
        return strand;
    struct run *run = find_run(tasks, pid);
    return strand && strand->thread.process == &run->process ? strand
                                                             : begin_strand(tasks, run, tid);
}

struct thread *tasks_thread(struct tasks *tasks, s32 pid, s32 tid)
{
    return &find_strand(tasks, pid, tid)->thread;
}

struct process *tasks_kernel(struct tasks *tasks)
{
    return &find_run(tasks, KERNEL_PID)->process;
}

static void name_strand(struct strand *strand, const char *name)
{
    strand->named = true;
    strand->thread.comm = name;
    if (strand->thread.tid == strand->thread.process->pid)
        strand->thread.process->comm = name;
}

static void apply_comm(struct tasks *tasks, const struct comm_record *comm, u64 time)
{
    /* A COMM with no time describes a process that was running already. */
    if (comm->exec && time && comm->pid != KERNEL_PID)
        begin_run(tasks, comm->pid, time);
    name_strand(find_strand(tasks, comm->pid, comm->tid), keep_name(tasks, comm->name));
}

static void apply_fork(struct tasks *tasks, const struct record *record,
                       const struct task_record *task)
{
    /* A made-up FORK says only that the task exists, and its own COMM and mappings follow. */
    if (record->misc & MISC_FORK_EXEC || task->pid == KERNEL_PID ||
        (!record->time && !task->time)) {
        find_strand(tasks, task->pid, task->tid);
        return;
    }
    struct strand *parent = find_strand(tasks, task->parent_pid, task->parent_tid);
    struct process *origin = parent->thread.process;
    struct run *run = run_of(origin);
    if (task->pid != task->parent_pid && task->pid == task->tid) {
        run = begin_run(tasks, task->pid, record->time ? record->time : task->time);
        run->process.forked_from = origin;
        run->process.mappings = ivmap_copy(&origin->mappings);
    } else if (task->pid != task->parent_pid) {
        run = find_run(tasks, task->pid);
    }
    struct strand *child = begin_strand(tasks, run, task->tid);
    if (parent->named)
        name_strand(child, parent->thread.comm);
}

static void apply_exit(struct tasks *tasks, const struct task_record *task)
{
    struct strand *strand = find_strand(tasks, task->pid, task->tid);
    struct run *run = run_of(strand->thread.process);
    if (strand->exited)
        return;
    strand->exited = true;
    /* Threads that we never saw may live on, so only the leader's end counts. */
    const struct strand *leader = map_get(&tasks->strand_by_tid, (u32)task->pid);
    if (!--run->live_threads && leader && leader->exited)
        end_run(tasks, run);
}

static enum image_kind kind_of(const struct mmap_record *mmap, bool in_kernel)
{
    static const char *const anonymous[] = {
        "//anon", "/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV", "[heap]", "[stack", "[anon"};
    if (in_kernel)
        return starts_with(mmap->path, KERNEL_PATH) ? IMAGE_KERNEL : IMAGE_KERNEL_MODULE;
    if (starts_with(mmap->path, "[vdso"))
        return IMAGE_VDSO;
    /* A memfd may hold a whole ELF file, and then it has been given that file's id. */
    for (size_t i = 0; i < COUNT_OF(anonymous) && !mmap->id.size; i++)
        if (starts_with(mmap->path, anonymous[i]))
            return IMAGE_ANONYMOUS;
    return mmap->path[0] ? IMAGE_FILE : IMAGE_ANONYMOUS;
}

/* The kernel's mapping has a symbol's name appended to the path in the table of build-ids. */
static u32 table_key(struct tasks *tasks, const char *path)
{
    return intern_string(&tasks->names, starts_with(path, KERNEL_PATH) ? KERNEL_PATH : path);
}

/* Gives an image the table's id for its path, now or when that comes. */
static void await_id(struct tasks *tasks, struct image *image)
{
    u32 key = table_key(tasks, image->path);
    const struct build_id *id = map_get(&tasks->id_by_path, key);
    if (id) {
        image->id = *id;
        return;
    }
    struct map_slot *slot = map_put(&tasks->images_by_path, key);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct list));
    list_add(slot->pointer, image);
}

static void apply_build_id(struct tasks *tasks, const struct build_id_record *entry)
{
    if (entry->cpumode > PERF_RECORD_MISC_USER)
        return;
    /* perf lists the kernel under its file's path when it was given a vmlinux. */
    bool is_kernel =
        entry->cpumode == PERF_RECORD_MISC_KERNEL && starts_with(path_leaf(entry->path), "vmlinux");
    u32 key = table_key(tasks, is_kernel ? KERNEL_PATH : entry->path);
    struct map_slot *slot = map_put(&tasks->id_by_path, key);
    if (slot->pointer) {
        /* Two files had this path, and the table cannot say which a mapping is. */
        if (!build_id_equal(slot->pointer, &entry->id))
            memset(slot->pointer, 0, sizeof entry->id);
        return;
    }
    slot->pointer = xmemdup(&entry->id, sizeof entry->id);
    const struct list *waiting = map_get(&tasks->images_by_path, key);
    for (size_t i = 0; waiting && i < waiting->count; i++)
        ((struct image *)waiting->items[i])->id = entry->id;
}

static struct image *find_image(struct tasks *tasks, const struct mmap_record *mmap, bool in_kernel)
{
    struct {
        u64 inode, generation;
        u32 path, major, minor, in_kernel;
        struct build_id id;
    } key;
    memset(&key, 0, sizeof key);
    key.inode = mmap->inode;
    key.generation = mmap->generation;
    key.path = intern_string(&tasks->names, mmap->path);
    key.major = mmap->major;
    key.minor = mmap->minor;
    key.in_kernel = in_kernel;
    key.id = mmap->id;
    u32 index = intern_add(&tasks->image_keys, &key, sizeof key);
    if (index < tasks->images.count)
        return tasks->images.items[index];

    struct image *image = xmalloc(sizeof *image);
    *image = (struct image){
        .index = index,
        .kind = kind_of(mmap, in_kernel),
        .path = intern_get(&tasks->names, key.path),
        .id = mmap->id,
        .major = mmap->major,
        .minor = mmap->minor,
        .inode = mmap->inode,
    };
    if (!image->id.size && image->kind != IMAGE_ANONYMOUS)
        await_id(tasks, image);
    return list_add(&tasks->images, image);
}

static void apply_mmap(struct tasks *tasks, const struct mmap_record *mmap)
{
    u16 mode = mmap->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode > PERF_RECORD_MISC_USER || !mmap->length)
        return;
    bool in_kernel = mode == PERF_RECORD_MISC_KERNEL || mmap->pid == KERNEL_PID;
    struct process *process = &find_run(tasks, in_kernel ? KERNEL_PID : mmap->pid)->process;
    u64 end = mmap->length > UINT64_MAX - mmap->start ? UINT64_MAX : mmap->start + mmap->length;

    const struct interval *old = ivmap_from(&process->mappings, mmap->start);
    if (old && old->start < end)
        process->generation++;
    ivmap_put(&process->mappings,
              (struct interval){mmap->start, end, mmap->pgoff, find_image(tasks, mmap, in_kernel)});
}

void tasks_apply(struct tasks *tasks, const struct record *record)
{
    struct mmap_record mmap;
    struct comm_record comm;
    struct task_record task;
    struct build_id_record entry;

    if (record->type == PERF_RECORD_SAMPLE)
        return;
    if (mmap_parse(record, &mmap))
        apply_mmap(tasks, &mmap);
    else if (comm_parse(record, &comm))
        apply_comm(tasks, &comm, record->time);
    else if (build_id_parse(record, &entry))
        apply_build_id(tasks, &entry);
    else if (!task_parse(record, &task))
        return;
    else if (record->type == PERF_RECORD_FORK)
        apply_fork(tasks, record, &task);
    else
        apply_exit(tasks, &task);
}

size_t tasks_process_count(const struct tasks *tasks)
{
    return tasks->runs.count;
}

struct process *tasks_process_at(const struct tasks *tasks, size_t index)
{
    return tasks->runs.items[index];
}

size_t tasks_image_count(const struct tasks *tasks)
{
    return tasks->images.count;
}

struct image *tasks_image_at(const struct tasks *tasks, size_t index)
{
    return tasks->images.items[index];
}
