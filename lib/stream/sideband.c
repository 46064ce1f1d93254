#include "stream/sideband.h"

#include <limits.h>
#include <sys/mman.h>

#include "base/text.h"
#include "stream/sample.h"

enum {
    MISC_MMAP_BUILD_ID = 1 << 14,
    MISC_BUILD_ID_SIZE = 1 << 15,
    MISC_LOST_SAMPLES_BPF = 1 << 15, /* dropped by the user's own filter, so not lost */
};

size_t record_trailer_size(const struct perf_event_attr *attr)
{
    u64 fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    return attr->sample_id_all ? sizeof(u64) * __builtin_popcountll(attr->sample_type & fields) : 0;
}

struct sample_id record_who(const struct record *record)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        struct sample sample;
        sample_parse(record, &sample);
        return sample.who;
    }
    struct sample_id who = {.pid = -1, .tid = -1, .cpu = -1};
    size_t size = record->event ? record_trailer_size(&record->event->attr) : 0;
    if (!size || record->size < RECORD_HEADER_SIZE + size)
        return who;

    u64 type = record->event->attr.sample_type;
    struct cursor in = cursor_of(record->data + record->size - size, size);
    if (type & PERF_SAMPLE_TID) {
        who.pid = (s32)cursor_u32(&in);
        who.tid = (s32)cursor_u32(&in);
    }
    if (type & PERF_SAMPLE_TIME)
        who.time = cursor_u64(&in);
    if (type & PERF_SAMPLE_ID)
        who.id = cursor_u64(&in);
    if (type & PERF_SAMPLE_STREAM_ID)
        who.stream_id = cursor_u64(&in);
    if (type & PERF_SAMPLE_CPU)
        who.cpu = (s32)cursor_u64(&in);
    if (type & PERF_SAMPLE_IDENTIFIER)
        who.id = cursor_u64(&in);
    return who;
}

static void put_trailer(struct buf *out, u64 type, const struct sample_id *who)
{
    if (type & PERF_SAMPLE_TID) {
        buf_u32(out, who->pid);
        buf_u32(out, who->tid);
    }
    const u64 fields[][2] = {
        {PERF_SAMPLE_TIME, who->time},           {PERF_SAMPLE_ID, who->id},
        {PERF_SAMPLE_STREAM_ID, who->stream_id}, {PERF_SAMPLE_CPU, (u32)who->cpu},
        {PERF_SAMPLE_IDENTIFIER, who->id},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (type & fields[i][0])
            buf_u64(out, fields[i][1]);
}

size_t record_begin(struct buf *out, u32 type, u16 misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};
    buf_add(out, &header, sizeof header);
    return out->size - sizeof header;
}

bool record_end(struct buf *out, size_t begin, const struct perf_event_attr *attr,
                const struct sample_id *who)
{
    buf_zeros(out, -(out->size - begin) % sizeof(u64));
    if (attr && attr->sample_id_all)
        put_trailer(out, attr->sample_type, who ? who : &(struct sample_id){0});
    if (out->size - begin > RECORD_SIZE_MAX) {
        out->size = begin;
        return false;
    }
    u16 size = out->size - begin;
    memcpy(out->data + begin + offsetof(struct perf_event_header, size), &size, sizeof size);
    return true;
}

struct record record_view(const struct buf *encoded, const struct stream_event *event)
{
    struct record record;
    if (!record_frame(encoded->data, encoded->size, &record))
        return (struct record){0};
    record.event = event;
    record.time = record.type < RECORD_USER_START ? record_who(&record).time : 0;
    return record;
}

static void put_string(struct buf *out, const char *text)
{
    buf_add(out, text, strnlen(text, PATH_MAX - 1));
    buf_u8(out, 0);
}

static void take_identity(struct cursor *in, struct mmap_record *mmap)
{
    if (mmap->misc & MISC_MMAP_BUILD_ID) {
        u8 size = (u8)cursor_u32(in);
        const void *bytes = cursor_take(in, BUILD_ID_MAX);
        if (bytes)
            mmap->id = build_id_of(bytes, MIN(size, BUILD_ID_MAX));
        return;
    }
    mmap->major = cursor_u32(in);
    mmap->minor = cursor_u32(in);
    mmap->inode = cursor_u64(in);
    mmap->generation = cursor_u64(in);
}

bool mmap_parse(const struct record *record, struct mmap_record *mmap)
{
    if (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2)
        return false;
    struct cursor in = record_body(record);
    *mmap = (struct mmap_record){.misc = record->misc};
    mmap->pid = (s32)cursor_u32(&in);
    mmap->tid = (s32)cursor_u32(&in);
    mmap->start = cursor_u64(&in);
    mmap->length = cursor_u64(&in);
    mmap->pgoff = cursor_u64(&in);
    if (record->type == PERF_RECORD_MMAP2) {
        take_identity(&in, mmap);
        mmap->prot = cursor_u32(&in);
        mmap->flags = cursor_u32(&in);
    } else {
        mmap->prot = record->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_READ | PROT_EXEC;
        mmap->flags = MAP_PRIVATE;
    }
    mmap->path = cursor_string(&in);
    return !in.bad;
}

void mmap_encode(struct buf *out, const struct perf_event_attr *attr, const struct sample_id *who,
                 const struct mmap_record *mmap)
{
    u16 misc = mmap->id.size ? mmap->misc | MISC_MMAP_BUILD_ID : mmap->misc & ~MISC_MMAP_BUILD_ID;
    size_t begin = record_begin(out, PERF_RECORD_MMAP2, misc);
    buf_u32(out, mmap->pid);
    buf_u32(out, mmap->tid);
    buf_u64(out, mmap->start);
    buf_u64(out, mmap->length);
    buf_u64(out, mmap->pgoff);
    if (mmap->id.size) {
        buf_u32(out, mmap->id.size);
        buf_add(out, mmap->id.bytes, BUILD_ID_MAX);
    } else {
        buf_u32(out, mmap->major);
        buf_u32(out, mmap->minor);
        buf_u64(out, mmap->inode);
        buf_u64(out, mmap->generation);
    }
    buf_u32(out, mmap->prot);
    buf_u32(out, mmap->flags);
    put_string(out, mmap->path);
    record_end(out, begin, attr, who);
}

bool comm_parse(const struct record *record, struct comm_record *comm)
{
    if (record->type != PERF_RECORD_COMM)
        return false;
    struct cursor in = record_body(record);
    comm->pid = (s32)cursor_u32(&in);
    comm->tid = (s32)cursor_u32(&in);
    comm->exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
    comm->name = cursor_string(&in);
    return !in.bad;
}

void comm_encode(struct buf *out, const struct perf_event_attr *attr, const struct sample_id *who,
                 const struct comm_record *comm)
{
    size_t begin = record_begin(out, PERF_RECORD_COMM, comm->exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    buf_u32(out, comm->pid);
    buf_u32(out, comm->tid);
    put_string(out, comm->name);
    record_end(out, begin, attr, who);
}

bool task_parse(const struct record *record, struct task_record *task)
{
    if (record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT)
        return false;
    struct cursor in = record_body(record);
    task->pid = (s32)cursor_u32(&in);
    task->parent_pid = (s32)cursor_u32(&in);
    task->tid = (s32)cursor_u32(&in);
    task->parent_tid = (s32)cursor_u32(&in);
    task->time = cursor_u64(&in);
    return !in.bad;
}

void task_encode(struct buf *out, const struct perf_event_attr *attr, const struct sample_id *who,
                 u32 type, u16 misc, const struct task_record *task)
{
    size_t begin = record_begin(out, type, misc);
    const s32 ids[] = {task->pid, task->parent_pid, task->tid, task->parent_tid};
    buf_add(out, ids, sizeof ids);
    buf_u64(out, task->time);
    record_end(out, begin, attr, who);
}

bool build_id_parse(const struct record *record, struct build_id_record *entry)
{
    if (record->type != RECORD_BUILD_ID)
        return false;
    struct cursor in = record_body(record);
    cursor_u32(&in); /* the machine's pid */
    const void *bytes = cursor_take(&in, BUILD_ID_MAX);
    u8 size = (u8)cursor_u32(&in);
    entry->path = cursor_string(&in);
    if (in.bad)
        return false;
    entry->cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    entry->id = build_id_of(bytes, record->misc & MISC_BUILD_ID_SIZE ? MIN(size, BUILD_ID_MAX)
                                                                     : BUILD_ID_MAX);
    return true;
}

/* perf lists the kernel under its file's path when it was given a vmlinux. */
const char *build_id_mapped_path(const struct build_id_record *entry)
{
    bool is_kernel =
        entry->cpumode == PERF_RECORD_MISC_KERNEL && starts_with(path_leaf(entry->path), "vmlinux");
    return is_kernel ? KERNEL_PATH : entry->path;
}

void build_id_encode(struct buf *out, const struct build_id_record *entry)
{
    size_t begin = record_begin(out, RECORD_BUILD_ID, entry->cpumode | MISC_BUILD_ID_SIZE);
    buf_u32(out, -1); /* the host, as against a guest */
    buf_add(out, entry->id.bytes, BUILD_ID_MAX);
    buf_u32(out, entry->id.size);
    put_string(out, entry->path);
    record_end(out, begin, NULL, NULL);
}

void losses_add(struct losses *losses, const struct record *record)
{
    struct cursor in = record_body(record);
    if (record->type == PERF_RECORD_LOST) {
        cursor_u64(&in); /* the event's id */
        losses->in_ring += cursor_u64(&in);
    } else if (record->type == PERF_RECORD_LOST_SAMPLES &&
               !(record->misc & MISC_LOST_SAMPLES_BPF)) {
        /* perf's own totals carry no time; the kernel's records do. */
        *(record->time ? &losses->in_hardware : &losses->in_totals) += cursor_u64(&in);
    }
}

u64 losses_total(const struct losses *losses)
{
    return MAX(losses->in_ring, losses->in_totals) + losses->in_hardware;
}

void lost_encode(struct buf *out, const struct perf_event_attr *attr, const struct sample_id *who,
                 u64 count)
{
    size_t begin = record_begin(out, PERF_RECORD_LOST, 0);
    buf_u64(out, who ? who->id : 0);
    buf_u64(out, count);
    record_end(out, begin, attr, who);
}
