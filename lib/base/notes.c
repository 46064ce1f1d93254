#include "base/notes.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"

enum {
    SIFTED_SIZE_LEAST = 32 << 10,
    OPEN_ATTEMPTS = 3,
};

/* The lock keeps notes_sift from replacing the file meanwhile. */
static int open_to_append(const char *path)
{
    for (int attempt = 1;; attempt++) {
        int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
        struct stat held, named;
        if (fd < 0 || attempt == OPEN_ATTEMPTS || flock(fd, LOCK_SH) < 0 || fstat(fd, &held) < 0 ||
            stat(path, &named) < 0 || held.st_ino == named.st_ino)
            return fd;
        close(fd);
    }
}

/* One write per line, so that the lines of several stages never mix. */
static bool append_line(const char *const fields[], size_t count)
{
    const char *path = getenv("PERFPIPE_NOTES");
    if (!path || !*path)
        return false;
    int fd = open_to_append(path);
    if (fd < 0)
        return false;
    struct buf line = {0};
    for (size_t i = 0; i < count; i++) {
        for (const char *at = fields[i]; *at; at++)
            buf_u8(&line, (u8)*at < ' ' ? ' ' : (u8)*at);
        buf_u8(&line, i + 1 < count ? '\t' : '\n');
    }
    bool written = write_all(fd, line.data, line.size) == 0;
    buf_free(&line);
    close(fd);
    return written;
}

void note_problem(const char *code, const char *cause, const char *fix)
{
    const char *fields[] = {"problem", code, cause, fix};
    if (append_line(fields, COUNT_OF(fields)))
        return;
    msg_warn("%s", cause);
    if (*fix)
        msg_fix("%s", fix);
}

void note_fact(const char *key, const char *format, ...)
{
    char value[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(value, sizeof value, format, args);
    va_end(args);
    const char *fields[] = {"fact", key, value};
    append_line(fields, COUNT_OF(fields));
}

static bool is_repeat(struct intern *problems, const char *line)
{
    u32 known = problems->count;
    return starts_with(line, "problem\t") && intern_string(problems, line) < known;
}

static int copy_needed(FILE *in, int out, u64 old_size,
                       bool (*is_needed)(void *context, const char *line), void *context)
{
    struct intern problems = {0};
    char *line = NULL;
    size_t capacity = 0;
    int status = 0;
    u64 at = 0;
    for (ssize_t size; status == 0 && (size = getline(&line, &capacity, in)) > 0; at += size)
        if (!is_repeat(&problems, line) && (at >= old_size || is_needed(context, line)))
            status = write_all(out, line, size);
    free(line);
    intern_free(&problems);
    return status;
}

void notes_sift(struct notes_sieve *sieve, bool (*is_needed)(void *context, const char *line),
                void *context)
{
    const char *path = getenv("PERFPIPE_NOTES");
    FILE *in = path && *path ? fopen(path, "re") : NULL;
    if (!in)
        return;
    struct stat file = {0};
    struct atomic_file out;
    struct error err;
    if (sieve->seen_size >= SIFTED_SIZE_LEAST && flock(fileno(in), LOCK_EX | LOCK_NB) == 0 &&
        atomic_open(&out, path, 0600, &err) == 0) {
        if (copy_needed(in, out.fd, sieve->seen_size, is_needed, context) == 0)
            atomic_commit(&out, &err);
        else
            atomic_abandon(&out);
    }
    stat(path, &file);
    sieve->seen_size = file.st_size;
    fclose(in);
}
