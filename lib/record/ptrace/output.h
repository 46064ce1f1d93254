/* The records that ptracerec writes. Each is appended to the session's output. */
#pragma once

#include "os/maps.h"
#include "record/options.h"
#include "record/ptrace/machine.h"
#include "record/session.h"
#include "runtime/script/copier.h"
#include "stream/sideband.h"

enum time_kind {
    TIME_RUNNING,
    TIME_BLOCKED,
    TIME_RUNNABLE,
    TIME_KINDS,
};

/* Where a thread was. Zero is empty; it owns its buffers. */
struct shot {
    struct machine_state state;
    s32 cpu;
    struct buf chain; /* by frame pointers, as the kernel would list it */
    struct buf stack;
    struct buf script; /* an interpreter's frames */
};

struct output {
    struct session *session; /* borrowed */
    bool snapshots;
    size_t snapshot_size; /* it may shrink */
    struct perf_event_attr attrs[TIME_KINDS];
    u64 first_id; /* of the event that the other records belong to */
    /* No record may be older than the last round but one. */
    u64 last_round;
    u64 earliest;
    u64 lost;
    struct script_copier *scripts; /* NULL without snapshots; the caller frees it */
};

/* Describes the events. */
void output_begin(struct output *output, struct session *session,
                  const struct recorder_options *options);
void output_round(struct output *output, u64 now);

/* A time of 0 says that it was so before the recording. */
void output_comm(struct output *output, const struct comm_record *comm, u64 time);
void output_task(struct output *output, u32 type, const struct task_record *task);
void output_mapping(struct output *output, pid_t pid, const struct proc_mapping *mapping, u64 time);
/* Whether the reader is so far behind that no more samples should be taken. */
bool output_is_behind(const struct output *output);
/* `length` nanoseconds of that kind. It is counted as lost while the reader is further behind. */
void output_sample(struct output *output, enum time_kind kind, struct sample_id who, u64 length,
                   const struct shot *shot);
