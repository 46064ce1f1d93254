#include "capture.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/notes.h"
#include "base/text.h"
#include "code.h"
#include "perfio/sideband.h"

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

static void retire(struct jit_capture *capture, struct subject *subject, bool read)
{
    if (read) {
        flush_journal(capture);
        subject_finish(subject, &capture->context);
    }
    map_remove(&capture->subjects, (u32)subject->entry.pid);
    MAP_EACH(slot, &capture->subjects)
    {
        struct subject *other = slot->pointer;
        if (other->next_in_line == subject)
            other->next_in_line = subject->next_in_line;
    }
    subject_free(subject);
}

static struct subject *enlist(struct jit_capture *capture, s32 pid, u64 time)
{
    struct subject *subject = subject_new(capture->context.journal, pid, time);
    const struct map_slot *began = map_find(&capture->began, (u32)pid);
    subject->began = began ? began->number : 0;
    map_put(&capture->subjects, (u32)pid)->pointer = subject;
    return subject;
}

/* A process that forked before the recording runs code that only its parent has logged. */
static void locate(struct jit_capture *capture, struct subject *subject)
{
    for (int depth = 0; depth < ANCESTORS_MAX; depth++) {
        bool first_time = !subject->located;
        subject_locate(subject, &capture->context);
        if (!first_time || !subject->live || subject->began ||
            !jit_is_forked_copy(&subject->process))
            return;
        s32 pid = subject->process.stat.parent;
        struct subject *parent = map_get(&capture->subjects, (u32)pid);
        if (!parent)
            parent = enlist(capture, pid, 0);
        subject->next_in_line = parent;
        subject->entry.parent = parent->entry.process + 1;
        subject->entry.forked_at = proc_start_monotonic_ns(&subject->process.stat) + 10 * NS_PER_MS;
        if (parent->located)
            return;
        subject = parent;
    }
}

static void take_mapping(struct jit_capture *capture, const struct mmap_record *mmap, u64 time)
{
    enum jit_runtime runtime = jit_runtime_of_file(mmap->path);
    bool is_dump = jitlog_is_dump_path(mmap->path, NULL);
    if (mmap->pid <= 0 || !(runtime || is_dump || jit_code_is_anonymous(mmap)))
        return;
    capture->saw_jit = true;
    /* Records arrive out of order: this one may be of the program that had the pid before. */
    const struct map_slot *began = map_find(&capture->began, (u32)mmap->pid);
    if (!capture->search || (began && time < began->number) || is_given(capture, mmap->pid))
        return;
    struct subject *subject = map_get(&capture->subjects, (u32)mmap->pid);
    if (!subject && !is_from_here(capture))
        return;
    if (!subject)
        subject = enlist(capture, mmap->pid, time);
    subject->last_mapped = MAX(subject->last_mapped, time);
    subject->entry_changed |= time < subject->entry.time;
    subject->entry.time = MIN(subject->entry.time, time);
    bool is_news = runtime && (!subject->entry.runtime || runtime < subject->entry.runtime);
    if (is_news)
        subject->entry.runtime = runtime;
    if (is_news || !subject->located)
        locate(capture, subject);
    subject_add_dump(subject, &capture->context, mmap->path);
}

/* A fork or an exec. Returns the pid's subject if that is of the new program already. */
static struct subject *take_beginning(struct jit_capture *capture, s32 pid, u64 time)
{
    struct map_slot *began = map_put(&capture->began, (u32)pid);
    struct subject *old = map_get(&capture->subjects, (u32)pid);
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
    struct subject *subject = enlist(capture, pid, time);
    locate(capture, subject);
    return subject;
}

static void take_fork(struct jit_capture *capture, const struct task_record *task, u64 time)
{
    struct subject *child = take_beginning(capture, task->pid, time);
    struct subject *parent = map_get(&capture->subjects, (u32)task->parent_pid);
    if (child || !parent || is_given(capture, task->pid) ||
        map_find(&capture->began, (u32)task->pid)->number != time)
        return;
    /* Most children are about to exec, so it is not located before it is sampled. */
    child = enlist(capture, task->pid, time);
    child->entry.runtime = parent->entry.runtime;
    child->next_in_line = parent;
}

static void take_sample(struct jit_capture *capture, const struct record *record)
{
    capture->context.last_sample = MAX(capture->context.last_sample, record->time);
    struct sample sample;
    if ((capture->keyed && !capture->subjects.count) || !sample_parse(record, &sample))
        return;
    if (!capture->keyed && sample.who.pid > 0) {
        capture->keyed = true;
        capture->key = journal_key(&sample);
    }
    struct subject *subject = map_get(&capture->subjects, (u32)sample.who.pid);
    for (; subject && !subject->sampled; subject = subject->next_in_line)
        subject->sampled = true;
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
        struct subject *subject = map_get(&capture->subjects, (u32)task.pid);
        if (subject && record->time >= subject->entry.time)
            subject->exited = true;
    }
}

/* Subjects come and go as they are visited, so this is a copy. The caller frees it. */
static struct pids list_subjects(const struct jit_capture *capture)
{
    struct pids pids = {0};
    MAP_EACH(slot, &capture->subjects)
    pids_add(&pids, (pid_t)slot->key);
    return pids;
}

void jit_capture_turn(struct jit_capture *capture)
{
    if (!capture->subjects.count)
        return;
    u64 now = monotonic_ns();
    if (now - capture->turn_at <
        (capture->busy ? CAPTURE_BUSY_TURN_MS : CAPTURE_TURN_MS) * NS_PER_MS)
        return;
    capture->turn_at = now;
    capture->busy = false;
    flush_journal(capture);
    struct pids pids = list_subjects(capture);
    for (size_t i = 0; i < pids.count; i++) {
        struct subject *subject = map_get(&capture->subjects, (u32)pids.items[i]);
        if (subject->exited && !subject_is_alive(subject)) {
            if (capture->keyed)
                retire(capture, subject, true);
            continue;
        }
        if (subject->sampled && !subject->located)
            locate(capture, subject);
        capture->busy |= subject_poll(subject, &capture->context, now + TURN_LENGTH);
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
    struct pids pids = list_subjects(capture);
    for (size_t i = 0; i < pids.count; i++) {
        struct subject *subject = map_get(&capture->subjects, (u32)pids.items[i]);
        retire(capture, subject, subject->sampled || subject->exited);
    }
    pids_free(&pids);
    int status = read_all_given(capture, err);
    flush_journal(capture);
    map_free(&capture->subjects);
    map_free(&capture->began);
    return status;
}
