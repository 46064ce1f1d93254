#include "runtime/walk/stage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/notes.h"
#include "os/resident.h"
#include "runtime/names/log.h"
#include "runtime/walk/attrs.h"
#include "runtime/walk/host.h"
#include "runtime/walk/pointers.h"
#include "stream/diffs.h"
#include "stream/sideband.h"
#include "stream/sorter.h"
#include "symbols/unwind/snapshot.h"
#include "symbols/unwind/walk.h"

enum {
    HOLD_BUDGET = 16 << 20,
    IDLE_MS = 100, /* of silence, after which a recorder has nothing older to send */
    MEMORY_HEADROOM = 128 << 20,
    RECORDS_PER_MEMORY_CHECK = 4096,
};

struct stage {
    struct reader *reader;
    struct writer *writer;
    struct sites *sites;
    struct walk_host *host;
    bool walking; /* an event has snapshots or chains */
    bool met_snapshot;
    /* Copies of the records that change address spaces, and the samples that wait for them. */
    struct sorter *sorter;
    size_t held;
    struct map unsettled; /* by pid: how many of those records concern its code */
    u64 damaged;
    struct diffs diffs;
    struct buf encoded;
    struct walk walk;
};

/* libdw allocates by the register numbers that it reads, up to 2 GB for a corrupt one. Under a
 * limit that allocation fails instead, and ends one walk. */
static void limit_memory(void)
{
    struct rlimit limit;
    u64 data = resident_of(getpid()).data;
    if (data && getrlimit(RLIMIT_DATA, &limit) == 0) {
        limit.rlim_cur = MIN(2 * data + MEMORY_HEADROOM, limit.rlim_max);
        setrlimit(RLIMIT_DATA, &limit);
    }
}

/* Whether the record changes what is at a process's addresses. */
static bool changes_code(const struct record *record, u32 *pid)
{
    struct cursor in = cursor_of(record->data, record->size);
    cursor_take(&in, RECORD_HEADER_SIZE);
    *pid = cursor_u32(&in);
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return true;
    case PERF_RECORD_COMM:
        return record->misc & PERF_RECORD_MISC_COMM_EXEC;
    case PERF_RECORD_FORK:
        return cursor_u32(&in) != *pid;
    default:
        return false;
    }
}

static void hold(struct stage *stage, const struct record *record)
{
    u32 pid;
    if (changes_code(record, &pid))
        map_put(&stage->unsettled, pid)->number++;
    sorter_add(stage->sorter, record);
    stage->held++;
}

static void walk_and_write(struct stage *stage, const struct record *record, bool may_hold)
{
    const struct perf_event_attr *attr = &record->event->attr;
    struct walk *walk = &stage->walk;
    struct sample sample;
    if (!sample_parse(record, &sample)) {
        stage->damaged++;
        return;
    }
    bool unsettled = may_hold && map_find(&stage->unsettled, (u32)sample.who.pid);
    if (!unsettled) {
        const char *arch = header_string(reader_header(stage->reader), FEATURE_ARCH);
        walk_host_begin(stage->host, record, &sample);
        walk_sample(stage->sites, snapshot_arch(arch, attr), attr->sample_regs_user, &sample, walk);
    }
    if (unsettled || (may_hold && walk->met_unmapped)) {
        hold(stage, record);
        return;
    }

    walk_host_finish(stage->host, attr, &sample, walk);
    struct perf_event_attr walked = stackwalk_walked_attr(*attr);
    sample.misc = (sample.misc & ~WALK_END_MASK) | walk->end << WALK_END_SHIFT;
    sample.chain = walk->chain;
    sample.chain_length = walk->length;
    /* perf charges a sample's own time to its ip. */
    if (walk->length > 1 && walk->chain[0] == PERF_CONTEXT_USER &&
        address_is_made_up(walk->chain[1]))
        sample.ip = walk->chain[1];
    stage->encoded.size = 0;
    if (sample_encode(&stage->encoded, &walked, &sample))
        writer_bytes(stage->writer, stage->encoded.data, stage->encoded.size);
    else
        stage->damaged++;
}

static void settle_released(struct stage *stage)
{
    struct record record;
    while (sorter_next(stage->sorter, &record)) {
        stage->held--;
        u32 pid;
        if (changes_code(&record, &pid) && !--map_put(&stage->unsettled, pid)->number)
            map_remove(&stage->unsettled, pid);
        if (record.type == PERF_RECORD_SAMPLE)
            walk_and_write(stage, &record, false);
        else
            sites_apply(stage->sites, &record);
    }
}

static void settle_all(struct stage *stage)
{
    sorter_release_all(stage->sorter);
    settle_released(stage);
}

/* A chain with no snapshot is checked for skipped callers, unless a walk made it. */
static bool is_walked(const struct perf_event_attr *attr, u16 misc)
{
    return stackwalk_has_snapshots(attr) ||
           (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_user &&
            !whole_walk_end(misc));
}

static void take_sample(struct stage *stage, struct record record)
{
    bool has_snapshot = stackwalk_has_snapshots(&record.event->attr);
    stage->met_snapshot |= has_snapshot;
    if (has_snapshot && record.misc & MISC_STACK_DIFF && !diffs_restore(&stage->diffs, &record))
        stage->damaged++;
    else
        walk_and_write(stage, &record, record.time);
}

static void take(struct stage *stage, const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        if (!is_walked(&record->event->attr, record->misc))
            break;
        take_sample(stage, *record);
        return;
    case RECORD_ATTR:
    case RECORD_FEATURE: {
        const struct stream_header *header = reader_header(stage->reader);
        if (header->event_count)
            stage->walking |= is_walked(&header->events[header->event_count - 1]->attr, 0);
        stage->encoded.size = 0;
        stackwalk_copy_description(&stage->encoded, record);
        writer_bytes(stage->writer, stage->encoded.data, stage->encoded.size);
        return;
    }
    case RECORD_FINISHED_ROUND:
        /* What this releases must leave first, or the next reader would take it for late. */
        sorter_round(stage->sorter);
        settle_released(stage);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case RECORD_BUILD_ID:
        if (stage->walking && record->time)
            hold(stage, record);
        else if (stage->walking)
            sites_apply(stage->sites, record);
        break;
    }
    writer_record(stage->writer, record);
}

static void note_problems(const struct stage *stage)
{
    if (stage->met_snapshot && sites_lack_store(stage->sites))
        note_problem("no-unwind-info",
                     "the store holds none of the sampled binaries, so stacks were walked by frame "
                     "pointers alone",
                     "put idinject before stackwalk, with the same --store");
    if (!stage->damaged)
        return;
    char *cause = xformat("%" PRIu64 " damaged samples were left out", stage->damaged);
    note_problem("damaged-samples", cause, "record again, or copy the recording again");
    free(cause);
}

int stackwalk_stream(struct reader *reader, struct writer *writer, const char *store,
                     struct error *err)
{
    struct stage *stage = xcalloc(1, sizeof *stage);
    stage->reader = reader;
    stage->writer = writer;
    stage->sites = sites_new(store);
    stage->host = walk_host_new(reader_fd(reader), store);
    sites_add_hook(stage->sites, &readers_hook, stage->host);
    RUNTIME_EACH(runtime)
    if (runtime->walk)
        sites_add_hook(stage->sites, runtime->walk, stage->host);
    sites_add_hook(stage->sites, &frame_pointers_hook, stage->host);
    stage->sorter = sorter_new(HOLD_BUDGET);
    writer_gather_samples(writer);

    int status = READ_RECORD;
    for (u64 count = 0; status > READ_END && !writer_failed(writer); count++) {
        if (count % RECORDS_PER_MEMORY_CHECK == 0)
            limit_memory();
        reader_set_idle(reader, stage->held ? IDLE_MS : 0);
        struct record record;
        status = reader_next(reader, &record, err);
        if (status == READ_RECORD) {
            take(stage, &record);
            settle_released(stage);
        } else {
            settle_all(stage);
        }
    }
    note_problems(stage);

    sorter_free(stage->sorter);
    sites_free(stage->sites);
    walk_host_free(stage->host);
    map_free(&stage->unsettled);
    diffs_free(&stage->diffs);
    buf_free(&stage->encoded);
    free(stage);
    return MIN(status, 0);
}
