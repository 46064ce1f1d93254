#include "subject.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/notes.h"
#include "base/text.h"
#include "jitproc/logs.h"
#include "jitproc/peer.h"
#include "jitproc/precode.h"
#include "procfs/root.h"

#define LOOK_INTERVAL (200 * NS_PER_MS)
#define BUSY_FOR NS_PER_SECOND
/* A log is removed within this time of being switched off. */
#define REMOVAL_LAG NS_PER_SECOND
#define CLOCK_SLACK NS_PER_SECOND
/* perf's own clock drifts from CLOCK_MONOTONIC, and a runtime may be woken after a recording. */
#define LOOSE_CLOCK_SLACK (60 * NS_PER_SECOND)

struct subject *subject_new(struct journal *journal, s32 pid, u64 time)
{
    struct subject *subject = xcalloc(1, sizeof *subject);
    subject->entry.kind = JOURNAL_PROCESS;
    subject->entry.process = journal->process_count++;
    subject->entry.pid = pid;
    subject->entry.time = subject->last_mapped = time;
    subject->entry_changed = true;
    subject->folder = -1;
    return subject;
}

void subject_free(struct subject *subject)
{
    for (size_t i = 0; i < subject->log_count; i++)
        follow_free(subject->logs[i]);
    if (subject->folder >= 0)
        close(subject->folder);
    jit_process_free(&subject->process);
    free(subject->dump_path);
    free(subject);
}

bool subject_is_alive(const struct subject *subject)
{
    return subject->live && jit_is_alive(&subject->process);
}

static bool is_stale(const struct subject *subject, const struct stat *file)
{
    /* File times come from a clock that lags by up to a tick. */
    struct timespec tick;
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    if (ns_of(file->st_mtim) + 2 * ns_of(tick) >= subject->stale_until)
        return false;
    /* The wall clock may have been set since. */
    return !subject->live || !jit_holds_file(&subject->process, file);
}

static bool is_owned_by_stranger(const struct subject *subject, const struct stat *file)
{
    const struct proc_status *status = &subject->process.status;
    return subject->live && file->st_uid && file->st_uid != status->uid &&
           file->st_uid != status->euid && !jit_holds_file(&subject->process, file);
}

/* Takes over `fd`, which may be an error. */
static void adopt(struct subject *subject, int fd, const char *path)
{
    struct stat file;
    if (fd < 0)
        return;
    bool known = fstat(fd, &file) < 0 || subject->log_count == SUBJECT_LOGS_MAX;
    for (size_t i = 0; i < subject->log_count && !known; i++)
        known = subject->logs[i]->file.st_ino == file.st_ino &&
                subject->logs[i]->file.st_dev == file.st_dev;
    if (known || is_owned_by_stranger(subject, &file)) {
        close(fd);
        return;
    }
    struct follower *follower = follow_new(fd, path, subject->entry.process);
    follower->stale = is_stale(subject, &file);
    follower->snapshots = subject->entry.runtime == JIT_JAVA;
    /* A snapshot that follows one in another file is the later word. */
    for (size_t i = 0; i < subject->log_count; i++)
        if (follower->snapshots)
            follower->unseen_from = MAX(follower->unseen_from, subject->logs[i]->listed_at);
    subject->logs[subject->log_count++] = follower;
}

static int open_in_root(const struct subject *subject, const struct subject_context *context,
                        const char *path)
{
    if (subject->live)
        return subject_is_alive(subject) ? proc_open_file(subject->entry.pid, path, NULL) : -ESRCH;
    int root = open(context->root ? context->root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return -errno;
    int fd = root_open(root, path, NULL);
    close(root);
    return fd;
}

static void look_for(struct subject *subject, const struct subject_context *context,
                     enum jit_log_kind kind)
{
    char name[JIT_LOG_NAME_SIZE];
    jit_log_name(&subject->process, kind, name);
    /* The folder outlives the process. A link that leaves it is followed from the root. */
    int fd = jit_open_log(&subject->process, subject->folder, name);
    if (fd == -ENOENT && subject->folder >= 0)
        return;
    char *path = xformat("%s/%s", subject->process.log_folder, name);
    adopt(subject, fd >= 0 ? fd : open_in_root(subject, context, path), path);
    free(path);
}

static void look(struct subject *subject, const struct subject_context *context)
{
    subject->looked_at = monotonic_ns();
    look_for(subject, context, JIT_LOG_DUMP);
    look_for(subject, context, JIT_LOG_MAP);
}

/* A log that was deleted, or lies where no setting says, is still among its open files. */
static void adopt_open_file(void *subject, int fd, const char *path)
{
    adopt(subject, fd, path);
}

/* Whether the process that has the pid now is the one that was recorded. */
static bool is_recorded(const struct subject *subject, const struct subject_context *context,
                        const struct proc_stat *stat)
{
    if (context->written_at && proc_start_realtime_ns(stat) > context->written_at)
        return false;
    u64 seen = MAX(subject->last_mapped, context->last_sample);
    return !seen || !context->monotonic || proc_start_monotonic_ns(stat) <= seen + CLOCK_SLACK;
}

static void assume_gone(struct subject *subject, const struct subject_context *context)
{
    const struct subject *parent = subject->next_in_line;
    struct jit_process *process = &subject->process;
    jit_process_free(process);
    *process = (struct jit_process){.pid = subject->entry.pid, .log_folder = xstrdup("/tmp")};
    process->status.inner_pid = subject->entry.pid;
    process->runtime = subject->entry.runtime;
    process->logs_by_launch = parent && parent->process.logs_by_launch;
    u64 slack = context->monotonic ? 0 : LOOSE_CLOCK_SLACK;
    if (!context->root && subject->began > slack && subject->began < monotonic_ns())
        subject->stale_until = MAX(subject->stale_until, wall_clock_at(subject->began - slack));
}

void subject_locate(struct subject *subject, const struct subject_context *context)
{
    struct jit_process found = {0};
    bool live = !context->root && jit_inspect(subject->entry.pid, &found) == 0 &&
                proc_stat_alive(&found.stat) && is_recorded(subject, context, &found.stat);
    if (!live) {
        jit_process_free(&found);
        if (!subject->located)
            assume_gone(subject, context);
        subject->located = true;
        return;
    }
    jit_process_free(&subject->process);
    subject->process = found;
    subject->located = subject->live = subject->entry_changed = true;
    if (found.runtime)
        subject->entry.runtime = found.runtime;
    subject->entry.obstacle = found.obstacle;
    subject->entry.flags = found.lacks_frame_pointers ? JOURNAL_NO_FRAME_POINTERS : 0;
    subject->stale_until = MAX(subject->stale_until, proc_start_realtime_ns(&found.stat));
    if (subject->folder >= 0)
        close(subject->folder);
    subject->folder = MAX(peer_resolve(found.pid, found.log_folder), -1);
    look(subject, context);
    if (!subject->log_count)
        jit_each_open_log(&found, adopt_open_file, subject);
}

void subject_add_dump(struct subject *subject, const struct subject_context *context,
                      const char *path)
{
    u32 writer;
    if (!jitlog_is_dump_path(path, &writer))
        return;
    /* A forked child has its parent's mapping, and the parent goes on writing. */
    if (subject->entry.parent && (pid_t)writer != subject->process.status.inner_pid)
        return;
    if (!subject->live) {
        subject->process.status.inner_pid = (pid_t)writer;
        free(subject->dump_path);
        subject->dump_path = xstrdup(path);
        return;
    }
    int fd = open_in_root(subject, context, path);
    adopt(subject, fd, path);
    if (fd < 0)
        jit_each_open_log(&subject->process, adopt_open_file, subject);
}

static void read_log(struct subject *subject, const struct subject_context *context,
                     struct follower *follower, u64 deadline)
{
    struct follow_clock clock = {.latest = context->last_sample + LOOSE_CLOCK_SLACK};
    if (subject->live) {
        u64 start = proc_start_monotonic_ns(&subject->process.stat);
        clock = (struct follow_clock){start - MIN(start, CLOCK_SLACK), monotonic_ns() + CLOCK_SLACK,
                                      true};
    }
    struct error err;
    if (follow_read(follower, context->journal, &clock, deadline, &err) < 0)
        note_problem("jit-unreadable", err.text,
                     "restart the runtime, so that it begins a new log");
}

/* .NET writes its jitdump with no buffer. */
static void read_unflushed(struct subject *subject, const struct subject_context *context,
                           struct follower *follower, u64 deadline)
{
    if (!subject->live || subject->exited || subject->entry.runtime == JIT_DOTNET)
        return;
    follow_peek(follower, &subject->process);
    if (follower->behind)
        read_log(subject, context, follower, deadline);
}

static void write_entry(struct subject *subject, struct journal *journal)
{
    if (subject->entry_changed)
        journal_add(journal, &subject->entry, NULL);
    subject->entry_changed = false;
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
static void list_stubs(struct subject *subject, const struct follower *follower,
                       struct journal *journal)
{
    if (subject->stubs_listed || subject->entry.runtime != JIT_DOTNET || !follower->methods ||
        subject->exited || !subject_is_alive(subject))
        return;
    subject->stubs_listed = true;
    precode_each(subject->entry.pid, add_stubs, &(struct stub_list){journal, follower->process});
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
static bool notice_removal(struct subject *subject, const struct subject_context *context,
                           struct follower *follower)
{
    if (follower->file.st_nlink || jit_holds_file(&subject->process, &follower->file))
        return false;
    read_log(subject, context, follower, UINT64_MAX);
    u64 removed_at = monotonic_at(follower->file.st_ctim);
    follow_note_end(follower, context->journal, removed_at - MIN(removed_at, REMOVAL_LAG));
    return true;
}

/* A removed log takes up room in the target for as long as we hold it. */
static void notice_ends(struct subject *subject, const struct subject_context *context)
{
    for (size_t i = 0; i < subject->log_count; i++) {
        struct follower *follower = subject->logs[i];
        notice_full_disk(follower, context->journal);
        if (follower->behind || follower->read_at - follower->grew_at < LOOK_INTERVAL ||
            !notice_removal(subject, context, follower))
            continue;
        follow_note_last(follower, context->journal, false);
        follow_report(follower, false);
        follow_free(follower);
        subject->logs[i--] = subject->logs[--subject->log_count];
    }
}

bool subject_poll(struct subject *subject, const struct subject_context *context, u64 deadline)
{
    u64 now = monotonic_ns();
    bool due = now - subject->looked_at >= LOOK_INTERVAL;
    if (subject->live && due)
        look(subject, context);
    if (!subject->sampled)
        return false;
    write_entry(subject, context->journal);
    bool busy = false;
    u64 grew_at[JIT_LOG_KINDS] = {0};
    for (size_t i = 0; i < subject->log_count; i++) {
        struct follower *follower = subject->logs[i];
        read_log(subject, context, follower, deadline);
        list_stubs(subject, follower, context->journal);
        if (due)
            read_unflushed(subject, context, follower, deadline);
        busy |= follower->behind;
        enum jit_log_kind kind = jitlog_info(follower->log)->is_dump ? JIT_LOG_DUMP : JIT_LOG_MAP;
        if (!follower->snapshots)
            grew_at[kind] = MAX(grew_at[kind], follower->grew_at);
    }
    /* The only times that a perf map has are those of our looks at it. */
    busy |= grew_at[JIT_LOG_MAP] + BUSY_FOR > now &&
            grew_at[JIT_LOG_MAP] > grew_at[JIT_LOG_DUMP] + LOOK_INTERVAL / 4;
    if (subject->live && due)
        notice_ends(subject, context);
    return busy;
}

/* One that ended before anyone saw it cannot say so itself. A stale log lists no methods. */
static bool logs_by_launch(const struct subject *subject, const struct subject_context *context)
{
    if (subject->process.logs_by_launch)
        return true;
    if (subject->live || !context->launched || !subject->entry.runtime ||
        !strstr(context->launched, jit_runtime_name(subject->entry.runtime)))
        return false;
    for (size_t i = 0; i < subject->log_count; i++)
        if (subject->logs[i]->methods)
            return true;
    return false;
}

void subject_finish(struct subject *subject, const struct subject_context *context)
{
    if (!subject->located)
        subject_locate(subject, context);
    if (subject->dump_path)
        adopt(subject, open_in_root(subject, context, subject->dump_path), subject->dump_path);
    look(subject, context);
    write_entry(subject, context->journal);
    bool complete = !subject_is_alive(subject);
    for (size_t i = 0; i < subject->log_count; i++) {
        struct follower *follower = subject->logs[i];
        /* A running writer is in the middle of a line only if it has written just now. */
        if (complete || ns_of(follower->file.st_mtim) + BUSY_FOR < wall_clock_at(monotonic_ns()))
            jitlog_set_complete(follower->log);
        read_log(subject, context, follower, UINT64_MAX);
        list_stubs(subject, follower, context->journal);
        if (!complete)
            read_unflushed(subject, context, follower, UINT64_MAX);
        if (subject->live) {
            notice_full_disk(follower, context->journal);
            notice_removal(subject, context, follower);
        }
        bool broke_off = jitlog_info(follower->log)->cut &&
                         (complete || !jit_holds_file(&subject->process, &follower->file));
        follow_note_last(follower, context->journal, broke_off);
        follow_report(follower, false);
    }
    if (complete && logs_by_launch(subject, context))
        jit_remove_logs(&subject->process, subject->folder);
}
