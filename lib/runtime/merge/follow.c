#include "runtime/merge/follow.h"

#include <errno.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/notes.h"
#include "base/text.h"

#define PROGRESS_INTERVAL (200 * NS_PER_MS)
#define FILE_CLOCK_LAG (10 * NS_PER_MS)

enum {
    METHODS_MAX = 8 << 20,
    PAUSES_MAX = 128, /* in a row: 256 MB with no method in it */
    METHODS_PER_LOOK_AT_CLOCK = 1024,
};

struct follower *follow_new(int fd, const char *name, u32 process)
{
    struct follower *follower = xcalloc(1, sizeof *follower);
    follower->log = jitlog_from_fd(fd, name);
    follower->process = process;
    follower->behind = true;
    follower->backlog_end = UINT64_MAX;
    fstat(fd, &follower->file);
    return follower;
}

void follow_free(struct follower *follower)
{
    jitlog_close(follower->log);
    map_free(&follower->listed);
    map_free(&follower->listed_before);
    free(follower);
}

static void note_clock(const struct follower *follower, const char *finding, const char *fix)
{
    char *cause = xformat("'%s' %s", jitlog_name(follower->log), finding);
    note_problem("jit-clock", cause, fix);
    free(cause);
}

/* By its times, since its flag can be wrong either way. */
static void judge_clock(struct follower *follower, u64 time, const struct follow_clock *clock)
{
    follower->clock_judged = true;
    follower->clock_wrong = time < clock->earliest || time > clock->latest;
    if (follower->clock_wrong)
        note_clock(follower,
                   "is timed by another clock than the recording, so code at a reused address may "
                   "get a later name",
                   "have the runtime use CLOCK_MONOTONIC (unset JITDUMP_USE_ARCH_TIMESTAMP), and "
                   "record with 'perf record -k mono'");
    else if (jitlog_info(follower->log)->arch_clock)
        note_clock(follower,
                   "has a wrong clock flag: it claims processor cycles, but its times fit the "
                   "recording's clock and were used",
                   "unset JITDUMP_USE_ARCH_TIMESTAMP for that runtime");
}

/* A snapshot mostly repeats the one before it. */
static bool is_repeat(struct follower *follower, const struct jit_entry *entry, size_t name_size)
{
    u64 hash = XXH3_64bits_withSeed(entry->name, name_size, entry->size);
    map_put(&follower->listed, entry->start)->number = hash;
    const struct map_slot *before = map_find(&follower->listed_before, entry->start);
    return before && before->number == hash;
}

static void note_silence(const struct follower *follower, struct journal *journal, u64 from,
                         u64 until)
{
    struct journal_record silence = {
        .kind = JOURNAL_SILENCE,
        .flags = jitlog_info(follower->log)->is_dump ? JOURNAL_TIMED : 0,
        .process = follower->process,
        .time = from,
        .start = until,
    };
    journal_add(journal, &silence, NULL);
}

void follow_note_end(struct follower *follower, struct journal *journal, u64 complete_until)
{
    u64 end = MAX(complete_until, follower->last_time);
    if (end != follower->ended_at)
        note_silence(follower, journal, end, UINT64_MAX);
    follower->ended_at = end;
}

/* A journal that breaks off must not vouch for addresses that were reused afterwards. */
static void note_progress(struct follower *follower, struct journal *journal, u64 until)
{
    struct journal_record progress = {
        .kind = JOURNAL_READ,
        .flags = jitlog_info(follower->log)->is_dump ? JOURNAL_TIMED : 0,
        .process = follower->process,
        .time = until,
        .start = follower->backlog_end,
    };
    if (follower->has_transients || !follower->progress_told)
        journal_add(journal, &progress, NULL);
    follower->progress_told = follower->read_at;
}

void follow_note_last(struct follower *follower, struct journal *journal, bool broke_off)
{
    if (follower->failed || broke_off)
        follow_note_end(follower, journal, 0);
    note_progress(follower, journal, UINT64_MAX);
}

static void add_entry(struct follower *follower, struct journal *journal,
                      const struct jit_entry *entry, const struct follow_clock *clock)
{
    struct journal_record record = {
        .kind = entry->name ? JOURNAL_LOAD : JOURNAL_MOVE,
        .name_size = entry->name ? strlen(entry->name) : 0,
        .process = follower->process,
        .time = follower->unseen_from,
        .start = entry->start,
        .size = entry->size,
        .moved_from = entry->moved_from,
    };
    if (jitlog_info(follower->log)->is_dump) {
        if (!follower->clock_judged && entry->time)
            judge_clock(follower, entry->time, clock);
        record.flags = JOURNAL_TIMED;
        record.time = follower->clock_wrong ? record.time : entry->time;
        if (follower->restarted && follower->last_time)
            note_silence(follower, journal, follower->last_time, record.time);
        follower->restarted = false;
    } else if (follower->snapshots && is_repeat(follower, entry, record.name_size)) {
        return;
    }
    follower->last_time = MAX(follower->last_time, record.time);
    record.flags |= journal_flags_of(entry->name);
    journal_add(journal, &record, entry->name);
    follower->has_transients |= record.flags & JOURNAL_TRANSIENT;
    follower->methods++;
}

static void begin_again(struct follower *follower, u64 now)
{
    follower->stale = false;
    follower->clock_judged = false;
    follower->restarted = true;
    map_free(&follower->listed_before);
    follower->listed_before = follower->listed;
    follower->listed = (struct map){0};
    /* What a snapshot adds was compiled at some time since the one before. */
    if (follower->snapshots)
        follower->unseen_from = follower->listed_at;
    follower->listed_at = now;
}

/* Whether there is anything to read. */
static bool notice_change(struct follower *follower, bool live, u64 now)
{
    struct stat before = follower->file;
    fstat(jitlog_fd(follower->log), &follower->file);
    if (before.st_size == follower->file.st_size &&
        memcmp(&before.st_mtim, &follower->file.st_mtim, sizeof before.st_mtim) == 0)
        return follower->behind;
    follower->grew_at = now;
    if (!follower->behind && live && !follower->snapshots)
        follower->unseen_from = follower->read_at;
    if (jitlog_rewind_if_rewritten(follower->log))
        begin_again(follower, now);
    else if (!follower->read_at && follower->file.st_size <= before.st_size)
        follower->stale = false;
    return true;
}

static int read_entries(struct follower *follower, struct journal *journal,
                        const struct follow_clock *clock, u64 deadline, struct error *err)
{
    const char *name = jitlog_name(follower->log);
    struct jit_entry entry;
    for (u64 count = 1;; count++) {
        int status = jitlog_next(follower->log, &entry, err);
        if (status <= JITLOG_END) {
            follower->behind = false;
            return status < 0 && !follower->stale ? status : 0;
        }
        follower->pauses = status == JITLOG_PAUSE ? follower->pauses + 1 : 0;
        if (follower->pauses > PAUSES_MAX)
            return fail(err, EFBIG, "cannot read '%s': it is huge, and lists no code", name);
        if (follower->methods >= METHODS_MAX)
            return fail(err, EFBIG, "cannot read all of '%s': it lists more than %d methods", name,
                        METHODS_MAX);
        if (status == JITLOG_ENTRY && !follower->stale)
            add_entry(follower, journal, &entry, clock);
        if ((status == JITLOG_PAUSE || count % METHODS_PER_LOOK_AT_CLOCK == 0) &&
            monotonic_ns() > deadline)
            return 0;
    }
}

static u64 last_written(const struct follower *follower)
{
    struct stat file = follower->file;
    fstat(jitlog_fd(follower->log), &file);
    return monotonic_at(file.st_mtim) + FILE_CLOCK_LAG;
}

int follow_read(struct follower *follower, struct journal *journal,
                const struct follow_clock *clock, u64 deadline, struct error *err)
{
    u64 now = monotonic_ns();
    int status = 0;
    if (!follower->failed &&
        (notice_change(follower, clock->live, now) || deadline == UINT64_MAX)) {
        follower->behind = true;
        status = read_entries(follower, journal, clock, deadline, err);
        follower->failed = status < 0;
    }
    follower->behind &= !follower->failed;
    if (!follower->behind) {
        if (!follower->read_at && clock->live)
            follower->backlog_end = last_written(follower);
        follower->read_at = now;
        follower->listed_at = follower->listed_at ? follower->listed_at : now;
        follower->stale = false; /* what is appended from here on is the new process's */
    }
    if (!follower->failed && now - follower->progress_at >= PROGRESS_INTERVAL) {
        note_progress(follower, journal, follower->read_at);
        follower->progress_at = now;
    }
    return status;
}

void follow_peek(struct follower *follower, const struct jit_process *writer)
{
    struct buf bytes = {0};
    u64 offset;
    if (follower->behind || follower->failed ||
        !jitlog_is_dump_path(jitlog_name(follower->log), NULL))
        return;
    if (unflushed_read(&follower->unflushed, writer, jitlog_fd(follower->log), &bytes, &offset)) {
        jitlog_supply(follower->log, offset, bytes.data, bytes.size);
        follower->behind = true;
    }
    buf_free(&bytes);
}

void follow_report(const struct follower *follower, bool complete)
{
    const struct jitlog_info *info = jitlog_info(follower->log);
    const char *name = jitlog_name(follower->log);
    if (info->skipped) {
        char *cause =
            xformat("skipped %llu malformed %s%s in '%s'", (unsigned long long)info->skipped,
                    info->is_dump ? "record" : "line", info->skipped == 1 ? "" : "s", name);
        note_problem("jit-skipped", cause,
                     info->is_dump
                         ? "report this to the runtime's makers"
                         : "write each line as START SIZE NAME, with both numbers in hex");
        free(cause);
    }
    if (info->cut && complete && !follower->failed) {
        char *cause = xformat("'%s' is truncated: its whole records were read", name);
        note_problem("jit-truncated", cause, "copy it again, after its runtime has exited");
        free(cause);
    }
}
