#include "stream/tasks.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"

enum {
    /* A dying task is still sampled after its EXIT record, so its mappings outlive this many later
     * endings. */
    ENDED_KEPT = 256,
    MISC_FORK_EXEC = 1 << 13, /* perf's mark on the FORK records that it makes up at its start */
    KERNEL_PID = -1,
    SWEEP_GROWTH = 1024,
    SWEEP_IMAGES = 256,
};

struct list {
    void **items;
    size_t count;
    size_t capacity;
};

/* A process, and what only this file knows about it. */
struct run {
    struct process process;
    u32 live_threads;
    /* The thread that called execve, for as long as that call may not have returned. */
    struct thread *exec_caller;
    bool loaded; /* the kernel has mapped all that it maps: the vdso comes last */
};

struct thread_state {
    struct thread thread;
    bool named;
    bool exited;
    bool is_obsolete; /* it had exited at the last sweep */
};

struct tasks {
    struct list runs;
    struct list threads;
    struct images images;
    struct map run_by_pid;
    struct map thread_by_tid;
    struct intern names;
    struct run *ended[ENDED_KEPT];
    size_t ended_count;
    u32 begun_count;
    size_t swept_count; /* of the threads that the last sweep left, plus 1; or 0 */
    size_t kept_images; /* by the last sweep that freed any */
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
    if (tasks->swept_count)
        return "";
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
    list_free(&tasks->runs);
    list_free(&tasks->threads);
    images_free(&tasks->images);
    map_free(&tasks->run_by_pid);
    map_free(&tasks->thread_by_tid);
    intern_free(&tasks->names);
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
        (*oldest)->process.is_obsolete = true;
    }
    *oldest = run;
}

static struct run *begin_run(struct tasks *tasks, s32 pid, u64 time)
{
    struct map_slot *slot = map_put(&tasks->run_by_pid, (u32)pid);
    if (slot->pointer)
        end_run(tasks, slot->pointer);
    struct run *run = xcalloc(1, sizeof *run);
    run->process = (struct process){.index = tasks->begun_count++,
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

static struct thread_state *begin_thread(struct tasks *tasks, struct run *run, s32 tid)
{
    struct thread_state *state = xcalloc(1, sizeof *state);
    state->thread = (struct thread){tid, unknown_name(tasks, tid), &run->process};
    run->live_threads++;
    map_put(&tasks->thread_by_tid, (u32)tid)->pointer = state;
    return list_add(&tasks->threads, state);
}

static struct thread_state *find_thread(struct tasks *tasks, s32 pid, s32 tid)
{
    struct thread_state *state = map_get(&tasks->thread_by_tid, (u32)tid);
    if (state && state->thread.process->pid == pid && !state->thread.process->exited)
        return state;
    struct run *run = find_run(tasks, pid);
    return state && state->thread.process == &run->process ? state : begin_thread(tasks, run, tid);
}

struct thread *tasks_thread(struct tasks *tasks, s32 pid, s32 tid)
{
    return &find_thread(tasks, pid, tid)->thread;
}

/* The address at which the thread entered the kernel, or 0 if the chain does not tell. */
static u64 user_leaf(const struct sample *sample)
{
    for (struct frames frames = frames_of(sample); frames_next(&frames);)
        if (!frames.kernel && !frames.guest)
            return frames.address;
    return 0;
}

struct thread *tasks_sampled_thread(struct tasks *tasks, const struct sample *sample)
{
    struct thread *thread = tasks_thread(tasks, sample->who.pid, sample->who.tid);
    struct run *run = run_of(thread->process);
    if (run->exec_caller && frames_of(sample).context == PERF_CONTEXT_USER)
        run->exec_caller = NULL;
    if (!run->exec_caller)
        return thread;
    const struct ivmap *old = &run->exec_caller->process->mappings;
    u64 leaf = user_leaf(sample);
    if (leaf ? !ivmap_find(old, leaf) : !ivmap_from(old, 0))
        return thread;
    bool has_returned = run->loaded && (!leaf || ivmap_find(&run->process.mappings, leaf));
    return has_returned ? thread : run->exec_caller;
}

struct process *tasks_kernel(struct tasks *tasks)
{
    return &find_run(tasks, KERNEL_PID)->process;
}

static void name_thread(struct thread_state *state, const char *name)
{
    state->named = true;
    state->thread.comm = name;
    if (state->thread.tid == state->thread.process->pid)
        state->thread.process->comm = name;
}

static void apply_comm(struct tasks *tasks, const struct comm_record *comm, u64 time)
{
    /* A COMM with no time describes a process that was running already. */
    if (comm->exec && time && comm->pid != KERNEL_PID) {
        bool is_known = map_find(&tasks->run_by_pid, (u32)comm->pid);
        struct thread *caller = is_known ? tasks_thread(tasks, comm->pid, comm->tid) : NULL;
        begin_run(tasks, comm->pid, time)->exec_caller = caller;
    }
    name_thread(find_thread(tasks, comm->pid, comm->tid), keep_name(tasks, comm->name));
}

static void apply_fork(struct tasks *tasks, const struct record *record,
                       const struct task_record *task)
{
    /* A made-up FORK says only that the task exists, and its own COMM and mappings follow. */
    if (record->misc & MISC_FORK_EXEC || task->pid == KERNEL_PID ||
        (!record->time && !task->time)) {
        find_thread(tasks, task->pid, task->tid);
        return;
    }
    struct thread_state *parent = find_thread(tasks, task->parent_pid, task->parent_tid);
    struct process *origin = parent->thread.process;
    struct run *run = run_of(origin);
    if (task->pid != task->parent_pid && task->pid == task->tid) {
        run = begin_run(tasks, task->pid, record->time ? record->time : task->time);
        run->process.forked_from = origin;
        run->process.mappings = ivmap_copy(&origin->mappings);
    } else if (task->pid != task->parent_pid) {
        run = find_run(tasks, task->pid);
    }
    struct thread_state *child = begin_thread(tasks, run, task->tid);
    if (parent->named)
        name_thread(child, parent->thread.comm);
}

static void apply_exit(struct tasks *tasks, const struct task_record *task)
{
    struct thread_state *state = find_thread(tasks, task->pid, task->tid);
    struct run *run = run_of(state->thread.process);
    if (state->exited)
        return;
    state->exited = true;
    /* Threads that we never saw may live on, so only the leader's end counts. */
    const struct thread_state *leader = map_get(&tasks->thread_by_tid, (u32)task->pid);
    if (!--run->live_threads && leader && leader->exited)
        end_run(tasks, run);
}

static void apply_mmap(struct tasks *tasks, const struct mmap_record *mmap)
{
    u16 mode = mmap->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode > PERF_RECORD_MISC_USER || !mmap->length)
        return;
    bool in_kernel = mode == PERF_RECORD_MISC_KERNEL || mmap->pid == KERNEL_PID;
    struct process *process = &find_run(tasks, in_kernel ? KERNEL_PID : mmap->pid)->process;
    u64 end = mmap->length > UINT64_MAX - mmap->start ? UINT64_MAX : mmap->start + mmap->length;

    /* What is mapped after the vdso, the new program has mapped itself. */
    if (run_of(process)->loaded)
        run_of(process)->exec_caller = NULL;
    run_of(process)->loaded |= starts_with(mmap->path, "[vdso");

    const struct interval *old = ivmap_from(&process->mappings, mmap->start);
    if (old && old->start < end)
        process->generation++;
    struct image *image = images_find(&tasks->images, mmap, in_kernel);
    ivmap_put(&process->mappings, (struct interval){mmap->start, end, mmap->pgoff, image});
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
        images_list(&tasks->images, &entry);
    else if (!task_parse(record, &task))
        return;
    else if (record->type == PERF_RECORD_FORK)
        apply_fork(tasks, record, &task);
    else
        apply_exit(tasks, &task);
}

bool tasks_sweep_is_due(const struct tasks *tasks)
{
    return tasks->threads.count > tasks->swept_count + tasks->swept_count / 2 + SWEEP_GROWTH;
}

static void forget(struct map *map, s32 id, void *item)
{
    if (map_get(map, (u32)id) == item)
        map_remove(map, (u32)id);
    free(item);
}

static void sweep_threads(struct tasks *tasks)
{
    size_t kept = 0;
    for (size_t i = 0; i < tasks->threads.count; i++) {
        struct thread_state *state = tasks->threads.items[i];
        const struct process *process = state->thread.process;
        /* One of a process that has ended may be its successor's `exec_caller`. */
        if (process->is_obsolete || (state->is_obsolete && !process->exited)) {
            forget(&tasks->thread_by_tid, state->thread.tid, state);
        } else {
            state->is_obsolete = state->exited && state->thread.tid != process->pid;
            tasks->threads.items[kept++] = state;
        }
    }
    tasks->threads.count = kept;
}

static void sweep_names(struct tasks *tasks)
{
    struct intern old = tasks->names;
    tasks->names = (struct intern){0};
    for (size_t i = 0; i < tasks->threads.count; i++) {
        struct thread *thread = tasks->threads.items[i];
        thread->comm = keep_name(tasks, thread->comm);
    }
    for (size_t i = 0; i < tasks->runs.count; i++) {
        struct process *process = tasks_process_at(tasks, i);
        process->comm = keep_name(tasks, process->comm);
    }
    intern_free(&old);
}

static bool sweep_images(struct tasks *tasks)
{
    if (tasks_image_count(tasks) < 2 * tasks->kept_images + SWEEP_IMAGES)
        return false;
    struct map used = {0};
    for (size_t i = 0; i < tasks->runs.count; i++) {
        const struct ivmap *mappings = &tasks_process_at(tasks, i)->mappings;
        for (const struct interval *range = ivmap_from(mappings, 0); range;
             range = ivmap_from(mappings, range->end))
            map_put(&used, ((const struct image *)range->value)->index);
    }
    images_keep(&tasks->images, &used);
    tasks->kept_images = used.count;
    map_free(&used);
    return true;
}

bool tasks_sweep(struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->runs.count; i++) {
        struct run *run = tasks->runs.items[i];
        if (run->process.forked_from && run->process.forked_from->is_obsolete)
            run->process.forked_from = NULL;
        if (run->exec_caller && run->exec_caller->process->is_obsolete)
            run->exec_caller = NULL;
    }
    sweep_threads(tasks);
    size_t kept = 0;
    for (size_t i = 0; i < tasks->runs.count; i++) {
        struct run *run = tasks->runs.items[i];
        if (!run->process.is_obsolete) {
            tasks->runs.items[kept++] = run;
            continue;
        }
        ivmap_free(&run->process.mappings);
        forget(&tasks->run_by_pid, run->process.pid, run);
    }
    tasks->runs.count = kept;
    tasks->swept_count = tasks->threads.count + 1;
    sweep_names(tasks);
    return sweep_images(tasks);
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
    return tasks->images.keys.count;
}

struct image *tasks_image_at(const struct tasks *tasks, size_t index)
{
    return tasks->images.items[index];
}

const struct interval *tasks_kernel_core(const struct process *kernel)
{
    const struct interval *mapping = ivmap_from(&kernel->mappings, 0);
    while (mapping && ((const struct image *)mapping->value)->kind != IMAGE_KERNEL)
        mapping = ivmap_from(&kernel->mappings, mapping->end);
    return mapping;
}
