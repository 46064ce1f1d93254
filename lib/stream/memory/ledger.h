/* Follows a recording of memory in time order, to learn what was still held at its end. */
#pragma once

#include "base/map.h"
#include "stream/memory/change.h"

/* Zero is empty. It owns everything here. */
struct memory_ledger {
    struct map processes; /* by pid */
    u64 allocations;      /* samples so far: the first has number 1 */
    u64 last_activity;
    u64 watched_ns;
    u64 unwatched_ns;
    u64 unbroken_ns; /* watched since the last gap */
    u64 grown;
    u64 objects;              /* the bytes that runtimes have reported */
    struct map with_objects;  /* the pids of those */
    struct map native_by_pid; /* the bytes that allocators were asked for */
    bool has_faults;          /* set this if the recording has EVENT_GROWN */

    /* After memory_ledger_close. */
    u64 allocated;
    bool knows_held;
    struct map held_by_number; /* bytes, of the allocations that have some left */
    u64 held;
    s64 resident; /* the growth of the resident sets */
};

void memory_ledger_apply(struct memory_ledger *ledger, const struct record *record);
void memory_ledger_close(struct memory_ledger *ledger);
/* Gives the verdict the totals, and says what gaps do to them. */
void memory_ledger_note(const struct memory_ledger *ledger);
void memory_ledger_free(struct memory_ledger *ledger);

static inline bool record_is_of(const struct record *record, const char *event)
{
    return record->type == PERF_RECORD_SAMPLE && strcmp(record->event->name, event) == 0;
}

static inline bool record_is_of_object(const struct record *record)
{
    return record->type == PERF_RECORD_SAMPLE && event_is_of_objects(record->event);
}

static inline bool record_is_of_block(const struct record *record)
{
    return record_is_of(record, EVENT_ALLOCATED) && !record_is_of_object(record);
}

/* A call of the allocator that a process made before its runtime began to report. Its frees were
 * not followed, and it may be the heap that the objects are in. */
bool memory_ledger_supersedes(const struct memory_ledger *ledger, const struct record *record);
