#include "record/perf/selection.h"

#include "record/existing.h"
#include "stream/header.h"
#include "stream/sideband.h"

enum {
    DESCRIBED_MAX = 1 << 16
};

static bool keeps_task(struct selection *selection, const struct record *record,
                       const struct task_record *task)
{
    bool is_new = record->type == PERF_RECORD_FORK && task->pid != task->parent_pid;
    /* perf makes up a FORK with no time for each process that was there first. */
    if (is_new && task->time && task->pid > 0) {
        members_fork(&selection->members, task->parent_pid, task->pid);
        /* Records of different CPUs come in any order, so its exec may have passed. */
        members_exec(&selection->members, task->pid, "");
        map_remove(&selection->described, (u64)task->pid);
    }
    return task->pid > 0 && members_has(&selection->members, task->pid);
}

static void describe(struct selection *selection, const struct record *record,
                     const struct sample_id *who, struct buf *out)
{
    if (map_find(&selection->described, (u64)who->pid))
        return;
    if (selection->described.count > DESCRIBED_MAX)
        map_free(&selection->described);
    map_put(&selection->described, (u64)who->pid);
    const struct perf_event_attr *attr = &record->event->attr;
    existing_process(&(struct existing){out, attr, who->id, who->time - 1, attr->mmap_data},
                     who->pid);
}

bool selection_keeps(struct selection *selection, const struct record *record, struct buf *out)
{
    struct members *members = &selection->members;
    struct task_record task;
    struct comm_record comm;
    struct mmap_record mmap;
    members_scan_when_due(members);
    if (task_parse(record, &task))
        return keeps_task(selection, record, &task);
    if (mmap_parse(record, &mmap))
        return mmap.pid == -1 || (mmap.pid > 0 && members_has(members, mmap.pid));
    if (comm_parse(record, &comm)) {
        if (comm.exec && comm.pid > 0)
            members_exec(members, comm.pid, comm.name);
        return comm.pid > 0 && members_has(members, comm.pid);
    }
    if (record->type != PERF_RECORD_SAMPLE && record->type != PERF_RECORD_SWITCH_CPU_WIDE)
        return true;
    struct sample_id who = record_who(record);
    if (who.pid <= 0 || !members_has(members, who.pid))
        return false;
    describe(selection, record, &who, out);
    return true;
}

void selection_free(struct selection *selection)
{
    members_free(&selection->members);
    map_free(&selection->described);
}
