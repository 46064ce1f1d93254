#include "runtime/merge/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/notes.h"
#include "base/text.h"
#include "runtime/launch/settings.h"
#include "runtime/names/files.h"
#include "runtime/process/logs.h"

#define LOOK_INTERVAL (200 * NS_PER_MS)
#define BUSY_FOR NS_PER_SECOND
/* A log is removed within this time of being switched off. */
#define REMOVAL_LAG NS_PER_SECOND
#define CLOCK_SLACK NS_PER_SECOND
/* perf's own clock drifts from CLOCK_MONOTONIC, and a runtime may be woken after a recording. */
#define LOOSE_CLOCK_SLACK (60 * NS_PER_SECOND)

enum {
    READ_LOG_MAX = 4 << 20, /* up to here, another recording can still read it all */
    READ_LOG_TAIL = 64 << 10,
};

struct log_source *source_new(struct journal *journal, s32 pid, u64 time)
{
    struct log_source *source = xcalloc(1, sizeof *source);
    source->entry.kind = JOURNAL_PROCESS;
    source->entry.process = journal->process_count++;
    source->entry.pid = pid;
    source->entry.time = source->last_mapped = time;
    source->entry_changed = true;
    source->folder = -1;
    return source;
}

void source_free(struct log_source *source)
{
    for (size_t i = 0; i < source->log_count; i++)
        follow_free(source->logs[i]);
    if (source->folder >= 0)
        close(source->folder);
    jit_process_free(&source->process);
    ivmap_free(&source->code_space);
    free(source->dump_path);
    free(source);
}

bool source_is_alive(const struct log_source *source)
{
    return source->live && jit_is_alive(&source->process);
}

static const struct runtime_logs *logs_of(const struct log_source *source)
{
    return jit_logs_of(runtime_numbered(source->entry.runtime));
}

static bool is_stale(const struct log_source *source, const struct stat *file)
{
    /* File times come from a clock that lags by up to a tick. */
    struct timespec tick;
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    if (ns_of(file->st_mtim) + 2 * ns_of(tick) >= source->stale_until)
        return false;
    /* The wall clock may have been set since. */
    return !source->live || !jit_holds_file(&source->process, file);
}

static bool is_owned_by_stranger(const struct log_source *source, const struct stat *file)
{
    const struct proc_status *status = &source->process.status;
    return source->live && file->st_uid && file->st_uid != status->uid &&
           file->st_uid != status->euid && !jit_holds_file(&source->process, file);
}

/* Takes over `fd`, which may be an error. */
static void adopt(struct log_source *source, int fd, const char *path)
{
    struct stat file;
    if (fd < 0)
        return;
    bool known = fstat(fd, &file) < 0 || source->log_count == SOURCE_LOGS_MAX;
    for (size_t i = 0; i < source->log_count && !known; i++)
        known = source->logs[i]->file.st_ino == file.st_ino &&
                source->logs[i]->file.st_dev == file.st_dev;
    if (known || is_owned_by_stranger(source, &file)) {
        close(fd);
        return;
    }
    struct follower *follower = follow_new(fd, path, source->entry.process);
    follower->stale = is_stale(source, &file);
    follower->snapshots = logs_of(source)->snapshots;
    /* A snapshot that follows one in another file is the later word. */
    for (size_t i = 0; i < source->log_count; i++)
        if (follower->snapshots)
            follower->unseen_from = MAX(follower->unseen_from, source->logs[i]->listed_at);
    source->logs[source->log_count++] = follower;
}

/* A process that /proc never showed has left its files in our own root, or in the given one. There
 * each is read with the rights of its owner. */
static int open_left_behind(const struct source_context *context, const char *path)
{
    struct gate *gate =
        context->root ? gate_open_root(context->root, NULL) : jit_gate_of_leftover(path);
    int fd = gate_open_file(gate, path, NULL);
    gate_close(gate);
    return fd;
}

static int open_in_root(const struct log_source *source, const struct source_context *context,
                        const char *path)
{
    return source->live ? gate_open_file(source->process.gate, path, NULL)
                        : open_left_behind(context, path);
}

static void look_for(struct log_source *source, const struct source_context *context,
                     enum jit_log_kind kind)
{
    char name[JIT_LOG_NAME_SIZE];
    jit_log_name(&source->process, kind, name);
    /* The folder outlives the process. A link that leaves it is followed from the root. */
    int fd = source->folder < 0
                 ? -EBADF
                 : gate_open_at(source->process.gate, source->folder, name, O_RDONLY, NULL);
    if (fd == -ENOENT)
        return;
    char *path = xformat("%s/%s", source->process.log_folder, name);
    adopt(source, fd >= 0 ? fd : open_in_root(source, context, path), path);
    free(path);
}

static void look(struct log_source *source, const struct source_context *context)
{
    source->looked_at = monotonic_ns();
    look_for(source, context, JIT_LOG_DUMP);
    look_for(source, context, JIT_LOG_MAP);
}

/* A log that was deleted, or lies where no setting says, is still among its open files. */
static void adopt_open_file(void *source, int fd, const char *path)
{
    adopt(source, fd, path);
}

/* Whether the process that has the pid now is the one that was recorded. */
static bool is_recorded(const struct log_source *source, const struct source_context *context,
                        const struct proc_stat *stat)
{
    if (context->written_at && proc_start_realtime_ns(stat) > context->written_at)
        return false;
    u64 seen = MAX(source->last_mapped, context->last_sample);
    return !seen || !context->monotonic || proc_start_monotonic_ns(stat) <= seen + CLOCK_SLACK;
}

static void assume_gone(struct log_source *source, const struct source_context *context)
{
    const struct log_source *parent = source->next_in_line;
    struct jit_process *process = &source->process;
    jit_process_free(process);
    *process = (struct jit_process){.pid = source->entry.pid, .log_folder = xstrdup("/tmp")};
    process->status.inner_pid = source->entry.pid;
    process->runtime = runtime_numbered(source->entry.runtime);
    process->logs_by_launch = parent && parent->process.logs_by_launch;
    u64 slack = context->monotonic ? 0 : LOOSE_CLOCK_SLACK;
    if (!context->root && source->began > slack && source->began < monotonic_ns())
        source->stale_until = MAX(source->stale_until, wall_clock_at(source->began - slack));
}

void source_locate(struct log_source *source, const struct source_context *context)
{
    struct jit_process found = {0};
    bool live = !context->root && jit_inspect(source->entry.pid, &found) == 0 &&
                proc_stat_alive(&found.stat) && is_recorded(source, context, &found.stat);
    if (!live) {
        jit_process_free(&found);
        if (!source->located)
            assume_gone(source, context);
        source->located = true;
        return;
    }
    jit_process_free(&source->process);
    source->process = found;
    source->located = source->live = source->entry_changed = true;
    if (found.runtime)
        source->entry.runtime = runtime_number(found.runtime);
    source->entry.mark = names_process_mark(&found.stat);
    source->entry.obstacle = found.obstacle;
    source->entry.flags = found.lacks_frame_pointers ? JOURNAL_NO_FRAME_POINTERS : 0;
    source->stale_until = MAX(source->stale_until, proc_start_realtime_ns(&found.stat));
    if (source->folder >= 0)
        close(source->folder);
    source->folder = MAX(gate_resolve(found.gate, found.log_folder), -1);
    look(source, context);
    if (!source->log_count)
        jit_each_open_log(&found, adopt_open_file, source);
}

void source_add_dump(struct log_source *source, const struct source_context *context,
                     const char *path)
{
    u32 writer;
    if (!jitlog_is_dump_path(path, &writer))
        return;
    /* A forked child has its parent's mapping, and the parent goes on writing. */
    if (source->entry.parent && (pid_t)writer != source->process.status.inner_pid)
        return;
    if (!source->live) {
        source->process.status.inner_pid = (pid_t)writer;
        free(source->dump_path);
        source->dump_path = xstrdup(path);
        return;
    }
    int fd = open_in_root(source, context, path);
    adopt(source, fd, path);
    if (fd < 0)
        jit_each_open_log(&source->process, adopt_open_file, source);
}

static void read_log(struct log_source *source, const struct source_context *context,
                     struct follower *follower, u64 deadline)
{
    struct follow_clock clock = {.latest = context->last_sample + LOOSE_CLOCK_SLACK};
    if (source->live) {
        u64 start = proc_start_monotonic_ns(&source->process.stat);
        clock = (struct follow_clock){start - MIN(start, CLOCK_SLACK), monotonic_ns() + CLOCK_SLACK,
                                      true};
    }
    struct error err;
    if (follow_read(follower, context->journal, &clock, deadline, &err) < 0)
        note_problem("jit-unreadable", err.text,
                     "restart the runtime, so that it begins a new log");
}

static void read_unflushed(struct log_source *source, const struct source_context *context,
                           struct follower *follower, u64 deadline)
{
    if (!source->live || source->exited || logs_of(source)->unbuffered)
        return;
    follow_peek(follower, &source->process);
    if (follower->behind)
        read_log(source, context, follower, deadline);
}

static void write_entry(struct log_source *source, struct journal *journal)
{
    if (source->entry_changed)
        journal_add(journal, &source->entry, NULL);
    source->entry_changed = false;
}

struct stub_list {
    struct journal *journal;
    u32 process;
};

static void add_stubs(void *context, u64 start, u64 size, const char *name)
{
    const struct stub_list *list = context;
    struct journal_record record = {.kind = JOURNAL_LOAD,
                                    .flags = JOURNAL_BLOCK,
                                    .name_size = strlen(name),
                                    .process = list->process,
                                    .start = start,
                                    .size = size};
    journal_add(list->journal, &record, name);
}

/* Once, and only beside a log that works: by themselves they would pass for one. */
static void list_stubs(struct log_source *source, const struct follower *follower,
                       struct journal *journal)
{
    if (source->stubs_listed || !logs_of(source)->each_unlisted || !follower->methods ||
        source->exited || !source_is_alive(source))
        return;
    source->stubs_listed = true;
    logs_of(source)->each_unlisted(source->entry.pid, add_stubs,
                                   &(struct stub_list){journal, follower->process});
}

static bool is_on_full_disk(const struct follower *follower)
{
    struct statvfs disk;
    return fstatvfs(jitlog_fd(follower->log), &disk) == 0 && disk.f_blocks && !disk.f_bavail &&
           !(disk.f_flag & ST_RDONLY);
}

/* A runtime goes on reusing addresses after a failed write has stopped its log. */
static void notice_full_disk(struct follower *follower, struct journal *journal)
{
    if (!is_on_full_disk(follower))
        follower->had_room_at = follower->read_at;
    else if (!follower->behind)
        follow_note_end(follower, journal, follower->had_room_at);
}

/* Whether the log has ended for good, because it was closed and removed. */
static bool notice_removal(struct log_source *source, const struct source_context *context,
                           struct follower *follower)
{
    if (follower->file.st_nlink || jit_holds_file(&source->process, &follower->file))
        return false;
    read_log(source, context, follower, UINT64_MAX);
    u64 removed_at = monotonic_at(follower->file.st_ctim);
    follow_note_end(follower, context->journal, removed_at - MIN(removed_at, REMOVAL_LAG));
    return true;
}

/* A removed log takes up room in the target for as long as we hold it. */
static void notice_ends(struct log_source *source, const struct source_context *context)
{
    for (size_t i = 0; i < source->log_count; i++) {
        struct follower *follower = source->logs[i];
        notice_full_disk(follower, context->journal);
        if (follower->behind || follower->read_at - follower->grew_at < LOOK_INTERVAL ||
            !notice_removal(source, context, follower))
            continue;
        follow_note_last(follower, context->journal, false);
        follow_report(follower, false);
        follow_free(follower);
        source->logs[i--] = source->logs[--source->log_count];
    }
}

bool source_poll(struct log_source *source, const struct source_context *context, u64 deadline)
{
    u64 now = monotonic_ns();
    bool due = now - source->looked_at >= LOOK_INTERVAL;
    if (source->live && due)
        look(source, context);
    if (!source->sampled)
        return false;
    write_entry(source, context->journal);
    bool busy = false;
    u64 grew_at[JIT_LOG_KINDS] = {0};
    for (size_t i = 0; i < source->log_count; i++) {
        struct follower *follower = source->logs[i];
        read_log(source, context, follower, deadline);
        list_stubs(source, follower, context->journal);
        if (due)
            read_unflushed(source, context, follower, deadline);
        busy |= follower->behind;
        enum jit_log_kind kind = jitlog_info(follower->log)->is_dump ? JIT_LOG_DUMP : JIT_LOG_MAP;
        if (!follower->snapshots)
            grew_at[kind] = MAX(grew_at[kind], follower->grew_at);
    }
    /* The only times that a perf map has are those of our looks at it. */
    busy |= grew_at[JIT_LOG_MAP] + BUSY_FOR > now &&
            grew_at[JIT_LOG_MAP] > grew_at[JIT_LOG_DUMP] + LOOK_INTERVAL / 4;
    if (source->live && due)
        notice_ends(source, context);
    return busy;
}

void source_free_read_logs(const struct log_source *source)
{
    const struct jit_process *process = &source->process;
    if (!source->live || !process->logs_by_launch || logs_of(source)->snapshots ||
        (process->runtime->waker && !process->obstacle))
        return;
    for (size_t i = 0; i < source->log_count; i++) {
        const struct follower *follower = source->logs[i];
        if (!follower->behind && (u64)follower->file.st_blocks * S_BLKSIZE > READ_LOG_MAX &&
            follower->file.st_size > READ_LOG_TAIL)
            gate_punch(process->gate, jitlog_fd(follower->log),
                       follower->file.st_size - READ_LOG_TAIL);
    }
}

/* One that ended before anyone saw it cannot say so itself. A stale log lists no methods. */
static bool logs_by_launch(const struct log_source *source, const struct source_context *context)
{
    if (source->process.logs_by_launch)
        return true;
    if (source->live || !source->entry.runtime ||
        !launch_list_has(context->launched, runtime_numbered(source->entry.runtime)->name))
        return false;
    for (size_t i = 0; i < source->log_count; i++)
        if (source->logs[i]->methods)
            return true;
    return false;
}

void source_finish(struct log_source *source, const struct source_context *context)
{
    if (!source->located)
        source_locate(source, context);
    if (source->dump_path)
        adopt(source, open_in_root(source, context, source->dump_path), source->dump_path);
    look(source, context);
    write_entry(source, context->journal);
    bool complete = !source_is_alive(source);
    for (size_t i = 0; i < source->log_count; i++) {
        struct follower *follower = source->logs[i];
        /* A running writer is in the middle of a line only if it has written just now. */
        if (complete || ns_of(follower->file.st_mtim) + BUSY_FOR < wall_clock_at(monotonic_ns()))
            jitlog_set_complete(follower->log);
        read_log(source, context, follower, UINT64_MAX);
        list_stubs(source, follower, context->journal);
        if (!complete)
            read_unflushed(source, context, follower, UINT64_MAX);
        if (source->live) {
            notice_full_disk(follower, context->journal);
            notice_removal(source, context, follower);
        }
        bool broke_off = jitlog_info(follower->log)->cut &&
                         (complete || !jit_holds_file(&source->process, &follower->file));
        follow_note_last(follower, context->journal, broke_off);
        follow_report(follower, false);
    }
    if (!complete || !logs_by_launch(source, context))
        return;
    if (source->live)
        jit_remove_logs(&source->process, source->folder);
    else
        jit_remove_leftovers(&source->process);
}
