#include "base/notes.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/file.h"
#include "base/msg.h"

/* One write per line, so that the lines of several stages never mix. */
static bool append_line(const char *const fields[], size_t count)
{
    const char *path = getenv("PERFPIPE_NOTES");
    if (!path || !*path)
        return false;
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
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
