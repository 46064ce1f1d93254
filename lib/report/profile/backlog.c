#include "report/profile/backlog.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

static int failure(struct error *err)
{
    errno = errno ? errno : EIO;
    int status = fail_errno(err, "cannot keep samples in a temporary file");
    error_fix(err, "name an event with --event, or set TMPDIR to a folder with more room");
    return status;
}

int backlog_add(struct backlog *backlog, const struct profile_sample *sample, struct error *err)
{
    if (!backlog->file) {
        int fd = open_scratch(err);
        if (fd < 0)
            return fd;
        backlog->file = fdopen(fd, "w+");
        if (!backlog->file) {
            close(fd);
            return failure(err);
        }
    }
    if (fwrite(sample, sizeof *sample, 1, backlog->file) != 1 ||
        fwrite(sample->frames, sizeof(u32), sample->depth, backlog->file) != sample->depth)
        return failure(err);
    return 0;
}

int backlog_next(struct backlog *backlog, struct profile_sample *sample, struct error *err)
{
    if (!backlog->file)
        return 0;
    if (!backlog->reading && fseek(backlog->file, 0, SEEK_SET) < 0)
        return failure(err);
    backlog->reading = true;
    if (fread(sample, sizeof *sample, 1, backlog->file) != 1)
        return ferror(backlog->file) ? failure(err) : 0;
    sample->frames = GROW(backlog->frames, backlog->capacity, sample->depth);
    if (fread(backlog->frames, sizeof(u32), sample->depth, backlog->file) != sample->depth)
        return failure(err);
    return 1;
}

void backlog_free(struct backlog *backlog)
{
    if (backlog->file)
        fclose(backlog->file);
    free(backlog->frames);
    *backlog = (struct backlog){0};
}
