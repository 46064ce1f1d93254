#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "report/archive/tracezip.h"

enum {
    QUIET_MS = 500,
    REFRESH_MS = 100,
};

static const char *activity; /* NULL when there is no terminal */
static u64 next_time;
static bool shown;

void tracezip_progress_begin(const char *verb)
{
    const char *term = getenv("TERM");
    if (isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0))
        activity = verb;
    next_time = monotonic_ns() + QUIET_MS * NS_PER_MS;
}

void tracezip_progress(const char *name, u64 done)
{
    if (!activity || monotonic_ns() < next_time)
        return;
    next_time = monotonic_ns() + REFRESH_MS * NS_PER_MS;
    struct buf clean = {0};
    text_clean(&clean, path_leaf(name));
    fprintf(stderr, "\r%s %.40s: %.1f MB\033[K", activity, buf_cstr(&clean), (double)done / 1e6);
    buf_free(&clean);
    shown = true;
}

void tracezip_progress_end(void)
{
    if (shown)
        fputs("\r\033[K", stderr);
    shown = false;
}
