/* Whole reads and writes, and files that appear complete or not at all.
 * Functions that return int give a negative errno on failure, and set errno too. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/msg.h"

enum {
    DEEP_PIPE_SIZE = 1 << 20 /* the most that an ordinary user may ask for */
};

/* How much a stage may hold for a slow reader, or to put records in order: `usual`, unless the
 * budget has set $PERFPIPE_BACKLOG lower. */
size_t backlog_limit(size_t usual);
bool backlog_is_limited(void);

/* A deep pipe rides out a pause in its reader. False if `fd` is no pipe, or must stay shallow. */
bool deepen_pipe(int fd);
int write_all(int fd, const void *data, size_t size);
/* -ENODATA if the file ends first. */
int pread_all(int fd, void *data, size_t size, u64 offset);
/* Appends the rest of `fd` to `out`; -EFBIG past `limit` bytes. */
int read_fd(int fd, size_t limit, struct buf *out);
int read_file(const char *path, size_t limit, struct buf *out);
/* Like mkdir -p. */
int make_dirs(const char *path, mode_t mode);
/* A descriptor for a nameless file in $TMPDIR. */
int open_scratch(struct error *err);

/* Write to `fd`, then commit or abandon; either one frees the paths and closes it. */
struct atomic_file {
    int fd;
    char *path;
    char *temporary;
};

int atomic_open(struct atomic_file *file, const char *path, mode_t mode, struct error *err);
int atomic_commit(struct atomic_file *file, struct error *err);
void atomic_abandon(struct atomic_file *file);
