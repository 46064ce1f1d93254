#include "base/msg.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *tool = "perfpipe";

#define FORMAT_INTO(array, format)                       \
    do {                                                 \
        va_list args;                                    \
        va_start(args, format);                          \
        vsnprintf((array), sizeof(array), format, args); \
        va_end(args);                                    \
    } while (0)

int fail(struct error *err, int code, const char *format, ...)
{
    if (err) {
        /* An argument may be err->text itself, when a caller adds context. */
        char text[sizeof err->text];
        FORMAT_INTO(text, format);
        memcpy(err->text, text, sizeof text);
        err->fix[0] = '\0';
    }
    return -code;
}

int fail_errno(struct error *err, const char *format, ...)
{
    int code = errno ? errno : EIO;
    char what[sizeof err->text];
    FORMAT_INTO(what, format);
    fail(err, code, "%s: %s", what, strerror(code));
    if (code == ENOSPC || code == EDQUOT)
        error_fix(err, "free some space, or write to another disk");
    else if (code == EROFS)
        error_fix(err, "write to a folder that is not read-only");
    return -code;
}

void error_fix(struct error *err, const char *format, ...)
{
    if (err)
        FORMAT_INTO(err->fix, format);
}

void msg_set_tool(const char *name)
{
    tool = name;
}

const char *msg_tool(void)
{
    return tool;
}

/* Messages quote paths and names that the target chose, which must not drive the terminal. */
static void print_line(const char *label, char *text)
{
    for (char *at = text; *at; at++)
        if ((u8)*at < ' ' || *at == 0x7f)
            *at = '?';
    fprintf(stderr, "%s: %s%s\n", tool, label, text);
}

#define DEFINE_PRINTER(name, label)    \
    void name(const char *format, ...) \
    {                                  \
        char text[2048];               \
        FORMAT_INTO(text, format);     \
        print_line(label, text);       \
    }

DEFINE_PRINTER(msg_error, "")
DEFINE_PRINTER(msg_warn, "warning: ")
DEFINE_PRINTER(msg_note, "note: ")
DEFINE_PRINTER(msg_fix, "fix: ")

int msg_report(const struct error *err)
{
    msg_error("%s", err->text);
    if (err->fix[0])
        msg_fix("%s", err->fix);
    return 1;
}
