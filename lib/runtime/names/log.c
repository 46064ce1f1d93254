#include "runtime/names/log.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/keep.h"
#include "base/notes.h"
#include "runtime/jitlog/jitlog.h"
#include "runtime/merge/compact.h"
#include "runtime/names/files.h"

enum {
    RECENT_NAMES = 1 << 13
};

/* The file is a journal. */
struct name_log {
    char *store;
    char *path;                    /* for one of frames, NULL until it has been made */
    const struct runtime *runtime; /* NULL for one of frames */
    u64 compacted_at;
    struct journal journal;
    bool failure_noted;
    u64 *recent; /* made-up addresses that are in the file; one that drops out is written again */
};

struct name_log *name_log_for_frames(const char *store)
{
    struct name_log *log = xcalloc(1, sizeof *log);
    log->store = xstrdup(store);
    return log;
}

struct name_log *name_log_for_code(const char *store, const struct runtime *runtime, pid_t pid,
                                   const struct proc_stat *stat)
{
    struct name_log *log = name_log_for_frames(store);
    log->path = names_code_path(store, pid, names_process_mark(stat));
    log->runtime = runtime;
    return log;
}

static int create_file(struct name_log *log)
{
    char *folder = names_folder(log->store);
    make_dirs(folder, 0700);
    char *path = log->path ? xstrdup(log->path) : xformat("%s/" NAMES_OF_FRAMES "XXXXXX", folder);
    int fd = log->path ? open(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600)
                       : mkostemp(path, O_CLOEXEC);
    int status = journal_adopt(&log->journal, fd);
    free(log->path);
    log->path = path;
    free(folder);
    return status;
}

static u64 horizon_now(void *context, u32 process)
{
    (void)process;
    return keep_horizon(((const struct name_log *)context)->compacted_at);
}

static void compact_if_due(struct name_log *log)
{
    u64 keep = keep_length();
    if (!keep || monotonic_ns() < log->compacted_at + keep_period(keep) ||
        !journal_is_overgrown(&log->journal))
        return;
    log->compacted_at = monotonic_ns();
    if (log->runtime)
        journal_compact_code(&log->journal, log->path,
                             &(struct journal_needs){horizon_now, NULL, log});
    else
        journal_compact_frames(&log->journal, log->path);
}

static void flush(struct name_log *log)
{
    struct journal *journal = &log->journal;
    if (!journal->open && !journal->failure && journal->pending.size)
        create_file(log);
    compact_if_due(log);
    if (journal_flush(journal) == 0 || log->failure_noted)
        return;
    char *cause = xformat("some JIT names were lost: cannot write to '%s': %s", log->store,
                          strerror(-journal->failure));
    note_problem("jit-store", cause, "free some space, or name another folder with --store");
    log->failure_noted = true;
    free(cause);
}

static u64 make_up(struct name_log *log, const struct runtime *runtime, const char *name,
                   bool with_lines)
{
    size_t size = strnlen(name, JITLOG_NAME_MAX);
    u64 start = names_made_up_start(name, size, with_lines);
    u64 slot = start / made_up_size(start);
    if (!log->recent)
        log->recent = xcalloc(RECENT_NAMES, sizeof *log->recent);
    if (log->recent[slot % RECENT_NAMES] != start) {
        log->recent[slot % RECENT_NAMES] = start;
        struct journal_record record = {.kind = JOURNAL_FRAME,
                                        .name_size = size,
                                        .process = runtime_number(runtime),
                                        .start = start,
                                        .size = made_up_size(start)};
        journal_add(&log->journal, &record, name);
        flush(log);
    }
    return start;
}

u64 name_log_make_up(struct name_log *log, const struct runtime *runtime, const char *name)
{
    /* A caller's address is looked up one byte earlier. */
    return make_up(log, runtime, name, false) + MADE_UP_SIZE / 2;
}

u64 name_log_make_up_lines(struct name_log *log, const struct runtime *runtime, const char *name)
{
    return made_up_at_line(make_up(log, runtime, name, true), 0);
}

static void add(struct name_log *log, u8 flags, u64 time, u64 start, u64 size, const char *name)
{
    if (!size || size > JITLOG_CODE_SIZE_MAX || start + size < start)
        return;
    struct journal_record record = {
        .kind = name ? JOURNAL_LOAD : JOURNAL_UNLOAD,
        .flags = JOURNAL_TIMED | flags | journal_flags_of(name),
        .name_size = name ? strnlen(name, JITLOG_NAME_MAX) : 0,
        .time = time,
        .start = start,
        .size = size,
    };
    if (!log->journal.open && !log->journal.failure)
        create_file(log);
    journal_add(&log->journal, &record, name);
}

void name_log_add(struct name_log *log, u64 time, u64 start, u64 size, const char *name)
{
    add(log, 0, time, start, size, name);
}

void name_log_add_transient(struct name_log *log, u64 time, u64 start, u64 size, const char *name)
{
    add(log, JOURNAL_TRANSIENT, time, start, size, name);
}

void name_log_flush(struct name_log *log, u64 complete_until)
{
    struct journal_record progress = {
        .kind = JOURNAL_READ, .flags = JOURNAL_TIMED, .time = complete_until};
    if (log->journal.open)
        journal_add(&log->journal, &progress, NULL);
    flush(log);
}

void name_log_close(struct name_log *log)
{
    if (!log)
        return;
    flush(log);
    journal_close(&log->journal);
    free(log->recent);
    free(log->path);
    free(log->store);
    free(log);
}
