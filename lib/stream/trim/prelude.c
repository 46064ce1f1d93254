#include "stream/trim/prelude.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/ivmap.h"
#include "base/map.h"
#include "stream/sideband.h"

enum {
    MISC_FORK_EXEC = 1 << 13, /* perf's mark on the FORK records that it makes up at its start */
    KERNEL_PID = -1,
    NAME_SIZE = 16,
    LINEAGE_MAX = 16,
    PICK_RECORD = 1,
    PICK_NAME = 2, /* a FORK gave its thread the name of one that may not be kept */
};

struct run {
    struct ivmap mappings;    /* values are records' hashes */
    u64 lineage[LINEAGE_MAX]; /* its exec, and the forks since then */
    size_t lineage_count;
    u64 leader_exit;
    u32 threads;
};

struct task {
    s32 pid;
    u64 named_by;
    bool inherits;
    char name[NAME_SIZE];
};

struct prelude {
    struct map runs;   /* by pid */
    struct map tasks;  /* by tid */
    struct map picked; /* by hash */
};

static u64 hash_of(const struct record *record)
{
    return XXH3_64bits(record->data, record->size);
}

struct prelude *prelude_new(void)
{
    return xcalloc(1, sizeof(struct prelude));
}

static void free_run(struct run *run)
{
    if (run)
        ivmap_free(&run->mappings);
    free(run);
}

void prelude_free(struct prelude *prelude)
{
    MAP_EACH(slot, &prelude->runs)
    free_run(slot->pointer);
    MAP_EACH(slot, &prelude->tasks)
    free(slot->pointer);
    map_free(&prelude->runs);
    map_free(&prelude->tasks);
    map_free(&prelude->picked);
    free(prelude);
}

static struct run *run_of(struct prelude *prelude, s32 pid)
{
    struct map_slot *slot = map_put(&prelude->runs, (u32)pid);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct run));
    return slot->pointer;
}

static void forget_task(struct prelude *prelude, s32 tid)
{
    free(map_get(&prelude->tasks, (u32)tid));
    map_remove(&prelude->tasks, (u32)tid);
}

static void end_run(struct prelude *prelude, s32 pid)
{
    free_run(map_get(&prelude->runs, (u32)pid));
    map_remove(&prelude->runs, (u32)pid);
    forget_task(prelude, pid);
}

static struct task *task_of(struct prelude *prelude, s32 pid, s32 tid)
{
    struct map_slot *slot = map_put(&prelude->tasks, (u32)tid);
    struct task *task = slot->pointer;
    if (task && task->pid == pid)
        return task;
    if (!task)
        task = slot->pointer = xmalloc(sizeof *task);
    *task = (struct task){.pid = pid};
    run_of(prelude, pid)->threads++;
    return task;
}

static void add_to_lineage(struct run *run, u64 hash)
{
    /* Past the limit the middle goes, and with it only what those ancestors mapped themselves. */
    run->lineage_count -= run->lineage_count == LINEAGE_MAX;
    run->lineage[run->lineage_count++] = hash;
}

static void apply_comm(struct prelude *prelude, const struct record *record,
                       const struct comm_record *comm)
{
    if (comm->exec && record->time) {
        end_run(prelude, comm->pid);
        add_to_lineage(run_of(prelude, comm->pid), hash_of(record));
    }
    struct task *task = task_of(prelude, comm->pid, comm->tid);
    task->named_by = hash_of(record);
    task->inherits = false;
    snprintf(task->name, sizeof task->name, "%s", comm->name);
}

static void apply_fork(struct prelude *prelude, const struct record *record,
                       const struct task_record *fork)
{
    if (record->misc & MISC_FORK_EXEC || (!record->time && !fork->time)) {
        task_of(prelude, fork->pid, fork->tid);
        return;
    }
    if (fork->pid != fork->parent_pid && fork->pid == fork->tid) {
        end_run(prelude, fork->pid);
        const struct run *parent = map_get(&prelude->runs, (u32)fork->parent_pid);
        struct run *run = run_of(prelude, fork->pid);
        if (parent) {
            run->mappings = ivmap_copy(&parent->mappings);
            run->lineage_count = parent->lineage_count;
            memcpy(run->lineage, parent->lineage, sizeof run->lineage);
        }
        add_to_lineage(run, hash_of(record));
    }
    struct task *task = task_of(prelude, fork->pid, fork->tid);
    const struct task *parent = map_get(&prelude->tasks, (u32)fork->parent_tid);
    if (parent && parent->named_by) {
        memmove(task->name, parent->name, sizeof task->name);
        task->named_by = hash_of(record);
        task->inherits = true;
    }
}

/* A leader that ends before its threads still names the process. */
static void apply_exit(struct prelude *prelude, const struct record *record,
                       const struct task_record *exit)
{
    const struct task *task = map_get(&prelude->tasks, (u32)exit->tid);
    struct run *run = map_get(&prelude->runs, (u32)exit->pid);
    if (run && run->threads && task && task->pid == exit->pid)
        run->threads--;
    if (exit->tid != exit->pid)
        forget_task(prelude, exit->tid);
    else if (run)
        run->leader_exit = hash_of(record);
    if (run && run->leader_exit && !run->threads)
        end_run(prelude, exit->pid);
}

void prelude_apply(struct prelude *prelude, const struct record *record)
{
    struct mmap_record mmap;
    struct comm_record comm;
    struct task_record task;
    if (mmap_parse(record, &mmap)) {
        bool in_kernel =
            (mmap.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER && mmap.pid <= 0;
        struct interval range = {mmap.start, mmap.start + MIN(mmap.length, ~mmap.start), 0,
                                 (void *)(uintptr_t)hash_of(record)};
        ivmap_put(&run_of(prelude, in_kernel ? KERNEL_PID : mmap.pid)->mappings, range);
    } else if (comm_parse(record, &comm)) {
        apply_comm(prelude, record, &comm);
    } else if (task_parse(record, &task)) {
        (record->type == PERF_RECORD_FORK ? apply_fork : apply_exit)(prelude, record, &task);
    }
}

static void pick(struct prelude *prelude, u64 hash, u64 how)
{
    if (hash)
        map_put(&prelude->picked, hash)->number |= how;
}

static void pick_run(struct prelude *prelude, const struct run *run)
{
    for (const struct interval *range = ivmap_from(&run->mappings, 0); range;
         range = ivmap_from(&run->mappings, range->end))
        pick(prelude, (uintptr_t)range->value, PICK_RECORD);
    for (size_t i = 0; i < run->lineage_count; i++)
        pick(prelude, run->lineage[i], PICK_RECORD);
    pick(prelude, run->leader_exit, PICK_RECORD);
}

void prelude_choose(struct prelude *prelude, bool (*is_wanted)(void *context, s32 id),
                    void *context)
{
    MAP_EACH(slot, &prelude->runs)
    {
        if ((s32)slot->key == KERNEL_PID || is_wanted(context, (s32)slot->key))
            pick_run(prelude, slot->pointer);
    }
    MAP_EACH(slot, &prelude->tasks)
    {
        const struct task *task = slot->pointer;
        if (is_wanted(context, (s32)slot->key))
            pick(prelude, task->named_by, task->inherits ? PICK_NAME : PICK_RECORD);
    }
}

void prelude_put(const struct prelude *prelude, const struct record *record, struct buf *out)
{
    const struct map_slot *picked = map_find(&prelude->picked, hash_of(record));
    if (picked && picked->number & PICK_RECORD)
        buf_add(out, record->data, record->size);
    struct task_record fork;
    if (!picked || !(picked->number & PICK_NAME) || !task_parse(record, &fork))
        return;
    const struct task *task = map_get(&prelude->tasks, (u32)fork.tid);
    struct sample_id who = record_who(record);
    who.pid = fork.pid;
    who.tid = fork.tid;
    comm_encode(out, record->event ? &record->event->attr : NULL, &who,
                &(struct comm_record){fork.pid, fork.tid, false, task ? task->name : ""});
}
