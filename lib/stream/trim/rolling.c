#include "stream/trim/rolling.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/keep.h"

#define STRETCH_LEAST (100 * NS_PER_MS)
#define LIVE_LAG_MAX (60 * NS_PER_SECOND)

void rolling_note(struct rolling *rolling, const struct record *record)
{
    if (!rolling->start)
        rolling->start = record->time;
    rolling->latest = MAX(rolling->latest, trim_end_of(record));
}

/* An EXIT record can be lost. The last records of a task that has only just gone may still be on
 * their way, so it must be missing twice. */
static bool may_return(void *context, s32 id)
{
    struct rolling *rolling = context;
    u64 now = monotonic_ns();
    bool is_live = rolling->latest < now + LIVE_LAG_MAX && now < rolling->latest + LIVE_LAG_MAX;
    if (!is_live || id <= 0 || getsid(id) >= 0 || errno != ESRCH)
        return true;
    map_put(&rolling->gone, (u32)id);
    return !map_find(&rolling->gone_before, (u32)id);
}

static int begin(struct rolling *rolling, u64 from, struct error *err)
{
    if (!rolling->copy_path)
        rolling->copy_path = xformat("%s.next", rolling->path);
    int fd = open(rolling->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot read '%s'", rolling->path);
    unlink(rolling->copy_path);
    rolling->copy_fd = open(rolling->copy_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (rolling->copy_fd < 0) {
        int status = fail_errno(err, "cannot write '%s'", rolling->copy_path);
        close(fd);
        return status;
    }
    map_free(&rolling->gone_before);
    rolling->gone_before = rolling->gone;
    rolling->gone = (struct map){0};
    rolling->start = from;
    rolling->copy = writer_pipe(rolling->copy_fd);
    struct trim_options options = {.window = {from, UINT64_MAX},
                                   .may_return = may_return,
                                   .context = rolling,
                                   .watch = rolling->watch,
                                   .watcher = rolling->watcher};
    rolling->trim = trim_new(fd, rolling->path, &options, rolling->copy);
    return 0;
}

int rolling_begin_if_due(struct rolling *rolling, struct error *err)
{
    if (rolling->trim ||
        rolling->latest - rolling->start < rolling->keep + keep_period(rolling->keep))
        return 0;
    return begin(rolling, rolling->latest - rolling->keep, err);
}

int rolling_begin_halving(struct rolling *rolling, struct error *err)
{
    u64 half = (rolling->latest - rolling->start) / 2;
    if (rolling->trim)
        return 0;
    return half < STRETCH_LEAST ? -ERANGE : begin(rolling, rolling->latest - half, err);
}

static void abandon(struct rolling *rolling)
{
    if (!rolling->trim)
        return;
    trim_free(rolling->trim);
    rolling->trim = NULL;
    writer_close(rolling->copy, NULL);
    close(rolling->copy_fd);
    unlink(rolling->copy_path);
}

int rolling_step(struct rolling *rolling, size_t records, int *fd, struct writer **writer,
                 struct error *err)
{
    if (!rolling->trim)
        return 0;
    /* So that the end of the file, if this step reaches it, is the end of all that was written. */
    int status = writer_flush(*writer, err);
    if (status == 0)
        status = trim_step(rolling->trim, records, err);
    if (status > 0)
        return 0;
    if (status == 0)
        status = writer_flush(rolling->copy, err);
    if (status == 0 && rename(rolling->copy_path, rolling->path) < 0)
        status = fail_errno(err, "cannot replace '%s'", rolling->path);
    if (status < 0) {
        abandon(rolling);
        return status;
    }
    trim_free(rolling->trim);
    rolling->trim = NULL;
    writer_close(*writer, NULL);
    close(*fd);
    *writer = rolling->copy;
    *fd = rolling->copy_fd;
    return 0;
}

void rolling_free(struct rolling *rolling)
{
    abandon(rolling);
    free(rolling->copy_path);
    map_free(&rolling->gone);
    map_free(&rolling->gone_before);
}
