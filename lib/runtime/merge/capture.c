#include "runtime/merge/capture.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/keep.h"
#include "base/notes.h"
#include "base/text.h"
#include "runtime/merge/code.h"
#include "runtime/merge/compact.h"
#include "stream/sideband.h"

#define TURN_LENGTH (5 * NS_PER_MS)
#define GIVEN_CLOCK_SLACK (60 * NS_PER_SECOND)

enum {
    MISC_FORK_EXEC = 1 << 13, /* perf's mark on the FORK records that it makes up at its start */
    ANCESTORS_MAX = 4,
};

static bool is_given(const struct jit_capture *capture, s32 pid)
{
    for (size_t i = 0; i < capture->given_count; i++)
        if (capture->given[i].pid == pid)
            return true;
    return false;
}

/* The pids of a recording from elsewhere say nothing about this machine's files. */
static bool is_from_here(const struct jit_capture *capture)
{
    const char *release = header_string(capture->header, FEATURE_OSRELEASE);
    struct utsname host;
    return capture->context.root || !release || uname(&host) < 0 ||
           strcmp(release, host.release) == 0;
}

static void note_failure(struct jit_capture *capture, const char *why)
{
    char *cause = xformat("some JIT names were lost: %s", why);
    if (!capture->failure_noted)
        note_problem("jit-store", cause, "free some space, or name another folder with --store");
    capture->failure_noted = true;
    free(cause);
}

static void flush_journal(struct jit_capture *capture)
{
    struct journal *journal = capture->context.journal;
    struct error err;
    if (!journal->open && !journal->failure && capture->keyed && journal->process_count &&
        journal_create(journal, capture->store, capture->key, &err) < 0)
        note_failure(capture, err.text);
    if (journal_flush(journal) < 0)
        note_failure(capture, strerror(-journal->failure));
}

static void retire(struct jit_capture *capture, struct log_source *source, bool read)
{
    if (read) {
        flush_journal(capture);
        source_finish(source, &capture->context);
    }
    if (keep_length())
        lineage_end(&capture->lineage, &source->entry, monotonic_ns());
    map_remove(&capture->sources, (u32)source->entry.pid);
    MAP_EACH(slot, &capture->sources)
    {
        struct log_source *other = slot->pointer;
        if (other->next_in_line == source)
            other->next_in_line = source->next_in_line;
    }
    source_free(source);
}

static struct log_source *enlist(struct jit_capture *capture, s32 pid, u64 time)
{
    struct log_source *source = source_new(capture->context.journal, pid, time);
    const struct map_slot *began = map_find(&capture->began, (u32)pid);
    source->began = began ? began->number : 0;
    map_put(&capture->sources, (u32)pid)->pointer = source;
    return source;
}

static void note_fork(struct jit_capture *capture, const struct log_source *child, u64 time)
{
    if (keep_length())
        lineage_fork(&capture->lineage, child->entry.process, child->next_in_line->entry.process,
                     time);
}

/* A process that forked before the recording runs code that only its parent has logged. */
static void locate(struct jit_capture *capture, struct log_source *source)
{
    for (int depth = 0; depth < ANCESTORS_MAX; depth++) {
        bool first_time = !source->located;
        source_locate(source, &capture->context);
        if (!first_time || !source->live || source->began || !jit_is_forked_copy(&source->process))
            return;
        s32 pid = source->process.stat.parent;
        struct log_source *parent = map_get(&capture->sources, (u32)pid);
        if (!parent)
            parent = enlist(capture, pid, 0);
        source->next_in_line = parent;
        source->entry.parent = parent->entry.process + 1;
        source->entry.forked_at = proc_start_monotonic_ns(&source->process.stat) + 10 * NS_PER_MS;
        note_fork(capture, source, source->entry.forked_at);
        if (parent->located)
            return;
        source = parent;
    }
}

static void take_mapping(struct jit_capture *capture, const struct mmap_record *mmap, u64 time)
{
    const struct runtime *runtime = runtime_of_file(mmap->path);
    bool is_dump = jitlog_is_dump_path(mmap->path, NULL);
    if (mmap->pid <= 0 || !(runtime || is_dump || jit_code_is_anonymous(mmap)))
        return;
    capture->saw_jit = true;
    /* Records arrive out of order: this one may be of the program that had the pid before. */
    const struct map_slot *began = map_find(&capture->began, (u32)mmap->pid);
    if (!capture->search || (began && time < began->number) || is_given(capture, mmap->pid))
        return;
    struct log_source *source = map_get(&capture->sources, (u32)mmap->pid);
    if (!source && !is_from_here(capture))
        return;
    if (!source)
        source = enlist(capture, mmap->pid, time);
    if (keep_length())
        ivmap_put(&source->code_space,
                  (struct interval){.start = mmap->start,
                                    .end = mmap->start + MIN(mmap->length, ~mmap->start)});
    source->last_mapped = MAX(source->last_mapped, time);
    source->entry_changed |= time < source->entry.time;
    source->entry.time = MIN(source->entry.time, time);
    u8 number = runtime_number(runtime_foremost(runtime_numbered(source->entry.runtime), runtime));
    bool is_news = number != source->entry.runtime;
    source->entry.runtime = number;
    if (is_news || !source->located)
        locate(capture, source);
    source_add_dump(source, &capture->context, mmap->path);
}

/* A fork or an exec. Returns the pid's source if that is of the new program already. */
static struct log_source *take_beginning(struct jit_capture *capture, s32 pid, u64 time)
{
    struct map_slot *began = map_put(&capture->began, (u32)pid);
    struct log_source *old = map_get(&capture->sources, (u32)pid);
    if (time < began->number)
        return old;
    began->number = time;
    if (!old || old->entry.time >= time) {
        if (old)
            old->began = time;
        return old;
    }
    u64 last_mapped = old->last_mapped;
    retire(capture, old, old->located);
    if (last_mapped < time)
        return NULL;
    struct log_source *source = enlist(capture, pid, time);
    locate(capture, source);
    return source;
}

static void take_fork(struct jit_capture *capture, const struct task_record *task, u64 time)
{
    struct log_source *child = take_beginning(capture, task->pid, time);
    struct log_source *parent = map_get(&capture->sources, (u32)task->parent_pid);
    if (child || !parent || is_given(capture, task->pid) ||
        map_find(&capture->began, (u32)task->pid)->number != time)
        return;
    /* Most children are about to exec, so it is not located before it is sampled. */
    child = enlist(capture, task->pid, time);
    child->entry.runtime = parent->entry.runtime;
    child->next_in_line = parent;
    note_fork(capture, child, time);
}

static void take_sample(struct jit_capture *capture, const struct record *record)
{
    capture->context.last_sample = MAX(capture->context.last_sample, record->time);
    struct sample sample;
    if ((capture->keyed && !capture->sources.count) || !sample_parse(record, &sample))
        return;
    if (!capture->keyed && sample.who.pid > 0) {
        capture->keyed = true;
        capture->key = keep_length() ? journal_header_key(capture->header) : journal_key(&sample);
    }
    struct log_source *source = map_get(&capture->sources, (u32)sample.who.pid);
    for (; source && !source->sampled; source = source->next_in_line)
        source->sampled = true;
}

void jit_capture_record(struct jit_capture *capture, const struct record *record)
{
    struct mmap_record mmap;
    struct comm_record comm;
    struct task_record task;

    if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(capture, record);
        return;
    }
    if (record->event)
        capture->context.monotonic =
            record->event->attr.use_clockid && record->event->attr.clockid == CLOCK_MONOTONIC;
    if (mmap_parse(record, &mmap)) {
        take_mapping(capture, &mmap, record->time);
        return;
    }
    if (!capture->search || !record->time)
        return;
    if (comm_parse(record, &comm) && comm.exec) {
        take_beginning(capture, comm.pid, record->time);
        return;
    }
    if (!task_parse(record, &task) || task.pid != task.tid)
        return;
    if (record->type == PERF_RECORD_FORK) {
        if (!(record->misc & MISC_FORK_EXEC))
            take_fork(capture, &task, record->time);
    } else {
        struct log_source *source = map_get(&capture->sources, (u32)task.pid);
        if (source && record->time >= source->entry.time)
            source->exited = true;
    }
}

/* Sources come and go as they are visited, so this is a copy. The caller frees it. */
static struct pids list_sources(const struct jit_capture *capture)
{
    struct pids pids = {0};
    MAP_EACH(slot, &capture->sources)
    pids_add(&pids, (pid_t)slot->key);
    return pids;
}

static void forget_beginnings(struct jit_capture *capture, u64 horizon)
{
    struct map kept = {0};
    MAP_EACH(slot, &capture->began)
    {
        if (slot->number >= horizon || map_find(&capture->sources, slot->key))
            map_put(&kept, slot->key)->number = slot->number;
    }
    map_free(&capture->began);
    capture->began = kept;
}

static u64 horizon_of(void *capture, u32 process)
{
    return lineage_horizon(&((struct jit_capture *)capture)->lineage, process);
}

/* The stream may have lost a mapping, and /proc no longer shows those that have gone. */
static const struct ivmap *code_space_of(void *context, u32 process)
{
    struct jit_capture *capture = context;
    struct log_source *source = NULL;
    MAP_EACH(slot, &capture->sources)
    {
        if (((struct log_source *)slot->pointer)->entry.process == process)
            source = slot->pointer;
    }
    struct proc_maps maps = {0};
    bool is_known = source && !source->exited && proc_maps(source->entry.pid, &maps) == 0 &&
                    maps.count && source_is_alive(source);
    for (size_t i = 0; is_known && i < maps.count; i++)
        if (maps.items[i].prot & PROT_EXEC)
            ivmap_put(&source->code_space,
                      (struct interval){.start = maps.items[i].start, .end = maps.items[i].end});
    proc_maps_free(&maps);
    return is_known ? &source->code_space : NULL;
}

/* For a flight recorder: lets go of what no window can need. */
static void prune(struct jit_capture *capture)
{
    u64 keep = keep_length();
    u64 time = capture->context.last_sample;
    capture->prune_due = keep ? time + keep_period(keep) : UINT64_MAX;
    if (!keep || !capture->context.monotonic)
        return;
    u64 horizon = keep_horizon(time);
    forget_beginnings(capture, horizon);
    MAP_EACH(slot, &capture->sources)
    {
        struct log_source *source = slot->pointer;
        lineage_hold(&capture->lineage, source->entry.process);
        /* Its EXIT record may have been lost. */
        source->exited |= source->last_mapped < horizon && !proc_alive(source->entry.pid);
        source_free_read_logs(source);
    }
    lineage_prune(&capture->lineage, horizon, capture->store);
    if (!capture->context.journal->is_filed || !journal_is_overgrown(capture->context.journal))
        return;
    char *path = journal_path(capture->store, capture->key);
    journal_compact_code(capture->context.journal, path,
                         &(struct journal_needs){horizon_of, code_space_of, capture});
    free(path);
}

void jit_capture_turn(struct jit_capture *capture)
{
    if (capture->context.last_sample >= capture->prune_due)
        prune(capture);
    if (!capture->sources.count)
        return;
    u64 now = monotonic_ns();
    if (now - capture->turn_at <
        (capture->busy ? CAPTURE_BUSY_TURN_MS : CAPTURE_TURN_MS) * NS_PER_MS)
        return;
    capture->turn_at = now;
    capture->busy = false;
    flush_journal(capture);
    struct pids pids = list_sources(capture);
    for (size_t i = 0; i < pids.count; i++) {
        struct log_source *source = map_get(&capture->sources, (u32)pids.items[i]);
        if (source->exited && !source_is_alive(source)) {
            if (capture->keyed)
                retire(capture, source, true);
            continue;
        }
        if (source->sampled && !source->located)
            locate(capture, source);
        capture->busy |= source_poll(source, &capture->context, now + TURN_LENGTH);
    }
    pids_free(&pids);
    flush_journal(capture);
}

static int read_given(struct jit_capture *capture, const struct given_log *given, u32 process,
                      struct error *err)
{
    struct follower *follower = follow_new(given->fd, given->path, process);
    u64 last = capture->context.last_sample;
    struct follow_clock clock = {.latest = last ? last + GIVEN_CLOCK_SLACK : UINT64_MAX};
    follower->clock_judged = !last; /* there is nothing to hold it to */
    jitlog_set_complete(follower->log);
    int status = follow_read(follower, capture->context.journal, &clock, UINT64_MAX, err);
    const struct jitlog_info *info = jitlog_info(follower->log);
    if (status < 0 && follower->methods) {
        note_problem("jit-unreadable", err->text, "the records before that one were read");
        status = 0;
    } else if (status == 0 && !follower->methods && info->skipped && !info->is_dump) {
        status = fail(err, EINVAL,
                      "cannot read '%s': it is neither a perf map nor a jitdump (%llu "
                      "lines skipped)",
                      given->path, (unsigned long long)info->skipped);
        error_fix(err, "a perf map has lines of START SIZE NAME, with both numbers in hex");
    }
    follow_note_last(follower, capture->context.journal, info->cut);
    if (status == 0)
        follow_report(follower, true);
    follow_free(follower);
    return status;
}

static int read_all_given(struct jit_capture *capture, struct error *err)
{
    struct journal *journal = capture->context.journal;
    struct map processes = {0};
    int status = 0;
    for (size_t i = 0; i < capture->given_count && status == 0; i++) {
        struct map_slot *slot = map_put(&processes, (u32)capture->given[i].pid);
        if (!slot->number) {
            struct journal_record entry = {
                .kind = JOURNAL_PROCESS, .flags = JOURNAL_GIVEN, .process = journal->process_count};
            entry.pid = capture->given[i].pid;
            slot->number = ++journal->process_count;
            journal_add(journal, &entry, NULL);
            flush_journal(capture);
        }
        status = read_given(capture, &capture->given[i], slot->number - 1, err);
    }
    map_free(&processes);
    return status;
}

int jit_capture_finish(struct jit_capture *capture, struct error *err)
{
    struct pids pids = list_sources(capture);
    for (size_t i = 0; i < pids.count; i++) {
        struct log_source *source = map_get(&capture->sources, (u32)pids.items[i]);
        retire(capture, source, source->sampled || source->exited);
    }
    pids_free(&pids);
    int status = read_all_given(capture, err);
    flush_journal(capture);
    map_free(&capture->sources);
    map_free(&capture->began);
    lineage_free(&capture->lineage);
    return status;
}
