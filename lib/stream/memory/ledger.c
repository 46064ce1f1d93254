#include "stream/memory/ledger.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/ivmap.h"
#include "base/notes.h"
#include "stream/sample.h"

/* A process that ended this close to the others' last activity is why the recording ended, and
 * keeps what it held. One that ended earlier has given all back. */
#define LAST_MOMENTS NS_PER_SECOND

struct block {
    u64 number;
    double scale; /* the bytes that each of its own stands for */
};

struct holder {
    struct ivmap blocks; /* a part of a mapping may be freed; each part has its own `block` */
    s64 resident;
    u64 ended_at;
};

static struct holder *holder_of(struct memory_ledger *ledger, s32 pid)
{
    struct map_slot *slot = map_put(&ledger->processes, (u32)pid);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct holder));
    return slot->pointer;
}

static void release(struct holder *holder, u64 start, u64 end)
{
    for (const struct interval *found;
         start < end && (found = ivmap_from(&holder->blocks, start)) && found->start < end;) {
        struct interval old = *found;
        ivmap_erase(&holder->blocks, old.start, old.end);
        if (old.start < start)
            ivmap_put(&holder->blocks, (struct interval){old.start, start, 0,
                                                         xmemdup(old.value, sizeof(struct block))});
        if (old.end > end)
            ivmap_put(&holder->blocks,
                      (struct interval){end, old.end, 0, xmemdup(old.value, sizeof(struct block))});
        free(old.value);
    }
}

static void release_all(struct holder *holder)
{
    for (const struct interval *part = ivmap_from(&holder->blocks, 0); part;
         part = ivmap_from(&holder->blocks, part->end))
        free(part->value);
    ivmap_free(&holder->blocks);
    holder->blocks = (struct ivmap){0};
}

static void forget_process(struct memory_ledger *ledger, s32 pid)
{
    struct holder *holder = map_get(&ledger->processes, (u32)pid);
    if (holder)
        release_all(holder);
    free(holder);
    map_remove(&ledger->processes, (u32)pid);
}

static u64 end_of(u64 address, u64 size)
{
    return address + MIN(size, ~address);
}

static void take_allocation(struct memory_ledger *ledger, const struct sample *sample)
{
    struct cursor tail = cursor_of(sample->tail.data, sample->tail.size);
    u64 size = cursor_u64(&tail), end = end_of(sample->addr, size);
    map_put(&ledger->native_by_pid, (u32)sample->who.pid)->number += sample->period;
    if (end == sample->addr)
        return;
    struct holder *holder = holder_of(ledger, sample->who.pid);
    struct block block = {ledger->allocations, (double)sample->period / (double)size};
    release(holder, sample->addr, end);
    ivmap_put(&holder->blocks,
              (struct interval){sample->addr, end, 0, xmemdup(&block, sizeof block)});
    holder->ended_at = 0; /* a leader may end before its threads */
}

static void take_change(struct memory_ledger *ledger, s32 pid, const struct change *change)
{
    switch (change->kind) {
    case CHANGE_FREED:
        release(holder_of(ledger, pid), change->address, end_of(change->address, change->amount));
        break;
    case CHANGE_GREW:
    case CHANGE_SHRANK: {
        s64 amount = (s64)(change->amount & ((1ULL << 48) - 1));
        holder_of(ledger, pid)->resident += change->kind == CHANGE_GREW ? amount : -amount;
        break;
    }
    case CHANGE_WATCHED:
        ledger->watched_ns += change->amount;
        ledger->unbroken_ns += change->amount;
        break;
    case CHANGE_UNWATCHED:
        ledger->unwatched_ns += change->amount;
        ledger->unbroken_ns = 0;
        /* Any block may have been freed unseen. */
        MAP_EACH(slot, &ledger->processes)
        {
            release_all(slot->pointer);
        }
        break;
    }
}

void memory_ledger_apply(struct memory_ledger *ledger, const struct record *record)
{
    struct sample sample;
    struct change change;
    struct comm_record comm;
    struct task_record task;
    bool allocates = record_is_of_block(record);
    ledger->allocations += allocates;
    if (record_is_of_object(record) && sample_parse(record, &sample)) {
        ledger->last_activity = MAX(ledger->last_activity, record->time);
        ledger->objects += sample.period;
        map_put(&ledger->with_objects, (u32)sample.who.pid);
    } else if ((allocates || record_is_of(record, EVENT_GROWN)) && sample_parse(record, &sample)) {
        ledger->last_activity = record->time;
        if (allocates)
            take_allocation(ledger, &sample);
        else
            ledger->grown += sample.period;
    } else if (change_parse(record, &change)) {
        take_change(ledger, record_who(record).pid, &change);
    } else if (comm_parse(record, &comm) && comm.exec) {
        release_all(holder_of(ledger, comm.pid));
    } else if (task_parse(record, &task) && task.pid == task.tid) {
        if (record->type == PERF_RECORD_EXIT)
            holder_of(ledger, task.pid)->ended_at = record->time;
        else
            forget_process(ledger, task.pid);
    }
}

bool memory_ledger_supersedes(const struct memory_ledger *ledger, const struct record *record)
{
    return ledger->objects && record_is_of_block(record) &&
           map_find(&ledger->with_objects, (u32)record_who(record).pid);
}

void memory_ledger_close(struct memory_ledger *ledger)
{
    ledger->allocated = ledger->objects;
    MAP_EACH(slot, &ledger->native_by_pid)
    {
        if (map_find(&ledger->with_objects, slot->key))
            release_all(holder_of(ledger, (s32)slot->key));
        else
            ledger->allocated += slot->number;
    }
    /* The probes say nothing of a target that has only objects. */
    if (ledger->objects && ledger->allocated == ledger->objects)
        ledger->watched_ns = ledger->unwatched_ns = ledger->unbroken_ns = 0;
    ledger->knows_held = ledger->unbroken_ns &&
                         ledger->unbroken_ns >= (ledger->watched_ns + ledger->unwatched_ns) / 2;
    MAP_EACH(slot, &ledger->processes)
    {
        const struct holder *holder = slot->pointer;
        if (holder->ended_at && holder->ended_at + LAST_MOMENTS < ledger->last_activity)
            continue;
        ledger->resident += holder->resident;
        for (const struct interval *part = ivmap_from(&holder->blocks, 0);
             part && ledger->knows_held; part = ivmap_from(&holder->blocks, part->end)) {
            const struct block *block = part->value;
            double exact = (double)(part->end - part->start) * block->scale;
            u64 bytes = (u64)MIN(exact + 0.5, 0x1p62);
            map_put(&ledger->held_by_number, block->number)->number += bytes;
            ledger->held += bytes;
        }
    }
}

static void note_gaps(const struct memory_ledger *ledger)
{
    double all = (double)(ledger->watched_ns + ledger->unwatched_ns);
    char *held = ledger->knows_held ? xformat("'held' is of the last %.1f s alone",
                                              (double)ledger->unbroken_ns / NS_PER_SECOND)
                                    : xstrdup("there is no 'held', since frees were missed");
    char *cause = xformat("the target calls its allocator so often that probes would slow it, so "
                          "they ran in slices, for %.1f%% of the time: 'allocated' is what those "
                          "saw, so trust its shares and not its total; %s; 'grown' is whole",
                          100 * (double)ledger->watched_ns / all, held);
    note_problem("memory-slices", cause,
                 "if the target may run slower, raise --max-slowdown; 100 keeps the probes on");
    free(cause);
    free(held);
}

void memory_ledger_note(const struct memory_ledger *ledger)
{
    note_fact("event", "%s",
              ledger->held        ? EVENT_HELD
              : ledger->allocated ? EVENT_ALLOCATED
                                  : EVENT_GROWN);
    note_fact("memory-resident", "%" PRId64, ledger->resident);
    if (ledger->has_faults)
        note_fact("memory-grown", "%" PRIu64, ledger->grown);
    if (ledger->watched_ns || ledger->objects)
        note_fact("memory-allocated", "%" PRIu64, ledger->allocated);
    if (ledger->knows_held)
        note_fact("memory-held", "%" PRIu64, ledger->held);
    if (ledger->unwatched_ns)
        note_gaps(ledger);
}

void memory_ledger_free(struct memory_ledger *ledger)
{
    MAP_EACH(slot, &ledger->processes)
    {
        release_all(slot->pointer);
        free(slot->pointer);
    }
    map_free(&ledger->processes);
    map_free(&ledger->with_objects);
    map_free(&ledger->native_by_pid);
    map_free(&ledger->held_by_number);
}
