/* The records around the samples: mappings, tasks, switches and losses.
 * A parser is false for another type or a short record; its strings borrow from the record.
 * An encoder appends one record, with the trailer that `attr` asks for. */
#pragma once

#include "base/buf.h"
#include "base/buildid.h"
#include "stream/record.h"

struct mmap_record {
    u16 misc;
    s32 pid; /* -1 for the kernel and its modules */
    s32 tid;
    u64 start;
    u64 length;
    u64 pgoff;
    /* A record holds a build-id or a device and inode, never both. */
    struct build_id id;
    u32 major;
    u32 minor;
    u64 inode;
    u64 generation;
    u32 prot;
    u32 flags;
    const char *path;
};

struct comm_record {
    s32 pid;
    s32 tid;
    bool exec;
    const char *name;
};

/* FORK and EXIT. */
struct task_record {
    s32 pid;
    s32 parent_pid;
    s32 tid;
    s32 parent_tid;
    u64 time;
};

#define KERNEL_PATH "[kernel.kallsyms]"

/* perf's table of build-ids by path; the only way to give the kernel's. */
struct build_id_record {
    u16 cpumode; /* PERF_RECORD_MISC_KERNEL or _USER */
    struct build_id id;
    const char *path;
};

/* Reads MMAP and MMAP2; writes MMAP2. */
bool mmap_parse(const struct record *record, struct mmap_record *mmap);
void mmap_encode(struct buf *out, const struct perf_event_attr *attr, const struct sample_id *who,
                 const struct mmap_record *mmap);

bool comm_parse(const struct record *record, struct comm_record *comm);
void comm_encode(struct buf *out, const struct perf_event_attr *attr, const struct sample_id *who,
                 const struct comm_record *comm);

bool task_parse(const struct record *record, struct task_record *task);
void task_encode(struct buf *out, const struct perf_event_attr *attr, const struct sample_id *who,
                 u32 type, u16 misc, const struct task_record *task);

bool build_id_parse(const struct record *record, struct build_id_record *entry);
/* The path by which mappings know the entry's file. */
const char *build_id_mapped_path(const struct build_id_record *entry);
void build_id_encode(struct buf *out, const struct build_id_record *entry);

/* Sums LOST and LOST_SAMPLES records. At its end perf repeats its LOST records as a LOST_SAMPLES
 * total, which must not count twice. Zero is empty. */
struct losses {
    u64 in_ring;
    u64 in_totals;
    u64 in_hardware;
};

void losses_add(struct losses *losses, const struct record *record);
u64 losses_total(const struct losses *losses);
void lost_encode(struct buf *out, const struct perf_event_attr *attr, const struct sample_id *who,
                 u64 count);

/* The bytes that follow the body of each of an event's records, samples aside. */
size_t record_trailer_size(const struct perf_event_attr *attr);
/* The identity of any kernel record, sample or not. */
struct sample_id record_who(const struct record *record);

/* For other types: begin, append the body, end. `attr` and `who` are NULL for perf's own types,
 * which have no trailer. record_begin returns the offset that record_end needs. record_end pads
 * the body; it is false, and takes the record back, if that is too long. */
size_t record_begin(struct buf *out, u32 type, u16 misc);
bool record_end(struct buf *out, size_t begin, const struct perf_event_attr *attr,
                const struct sample_id *who);

/* A view of the record that an encoder left at the front of `encoded`. */
struct record record_view(const struct buf *encoded, const struct stream_event *event);
