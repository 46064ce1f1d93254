#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum {
    USUAL_PIPE_SIZE = 64 << 10,
    PIPES_IN_A_BACKLOG = 8,
};

static int with_errno(int code)
{
    errno = code;
    return -code;
}

size_t backlog_limit(size_t usual)
{
    static _Atomic u64 known;
    if (!known) {
        const char *text = getenv("PERFPIPE_BACKLOG");
        u64 limit;
        known = text && parse_size(text, &limit) && limit ? limit : UINT64_MAX;
    }
    return (size_t)MIN(known, usual);
}

bool backlog_is_limited(void)
{
    return backlog_limit(SIZE_MAX) != SIZE_MAX;
}

bool deepen_pipe(int fd)
{
    size_t size = backlog_limit(PIPES_IN_A_BACKLOG * DEEP_PIPE_SIZE) / PIPES_IN_A_BACKLOG;
    return fcntl(fd, F_SETPIPE_SZ, MAX(size, USUAL_PIPE_SIZE)) >= DEEP_PIPE_SIZE;
}

int write_all(int fd, const void *data, size_t size)
{
    for (const u8 *at = data; size;) {
        ssize_t done = write(fd, at, size);
        if (done >= 0) {
            at += done;
            size -= (size_t)done;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -errno;
        }
    }
    return 0;
}

int pread_all(int fd, void *data, size_t size, u64 offset)
{
    for (size_t have = 0; have < size;) {
        ssize_t got = pread(fd, (u8 *)data + have, size - have, (off_t)(offset + have));
        if (got == 0)
            return with_errno(ENODATA);
        if (got > 0)
            have += (size_t)got;
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

int read_fd(int fd, size_t limit, struct buf *out)
{
    for (size_t start = out->size; out->size - start <= limit;) {
        buf_grow(out, 4096);
        ssize_t got = read(fd, out->data + out->size, out->capacity - out->size);
        if (got == 0)
            return 0;
        if (got > 0)
            out->size += (size_t)got;
        else if (errno != EINTR)
            return -errno;
    }
    return with_errno(EFBIG);
}

int read_file(const char *path, size_t limit, struct buf *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int status = read_fd(fd, limit, out);
    close(fd);
    return status < 0 ? with_errno(-status) : 0;
}

int make_dirs(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    const char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return -errno;
    char *parent = xstrndup(path, (size_t)(slash - path));
    int status = make_dirs(parent, mode);
    free(parent);
    if (status < 0)
        return with_errno(-status);
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}

int open_scratch(struct error *err)
{
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/tmp";
    char *path = xformat("%s/perfpipe-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        fd = fail_errno(err, "cannot make a temporary file in '%s'", folder);
        error_fix(err, "set TMPDIR to a writable folder");
    } else {
        unlink(path);
    }
    free(path);
    return fd;
}

static void release(struct atomic_file *file)
{
    free(file->path);
    free(file->temporary);
    *file = (struct atomic_file){.fd = -1};
}

int atomic_open(struct atomic_file *file, const char *path, mode_t mode, struct error *err)
{
    /* The temporary name does not grow with the final one, which may be at the length limit. */
    const char *slash = strrchr(path, '/');
    file->path = xstrdup(path);
    file->temporary = xformat("%.*s.partial-XXXXXX", slash ? (int)(slash - path) + 1 : 0, path);
    file->fd = mkostemp(file->temporary, O_CLOEXEC);
    if (file->fd >= 0) {
        /* Some file systems have no modes; mkostemp's 0600 then stands. */
        fchmod(file->fd, mode);
        return 0;
    }
    int status = fail_errno(err, "cannot create '%s'", path);
    release(file);
    return status;
}

int atomic_commit(struct atomic_file *file, struct error *err)
{
    int status = 0;
    if (close(file->fd) < 0 || rename(file->temporary, file->path) < 0) {
        status = fail_errno(err, "cannot write '%s'", file->path);
        unlink(file->temporary);
    }
    release(file);
    return status;
}

void atomic_abandon(struct atomic_file *file)
{
    if (!file->temporary)
        return;
    close(file->fd);
    unlink(file->temporary);
    release(file);
}
