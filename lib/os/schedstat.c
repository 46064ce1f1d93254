#include "os/schedstat.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/procfs.h"

int schedstat_open(pid_t pid, pid_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static bool read_text(int fd, char *text, size_t room)
{
    ssize_t size = fd >= 0 ? pread(fd, text, room - 1, 0) : -1;
    text[MAX(size, 0)] = 0;
    return size > 0;
}

bool schedstat_read(int fd, struct schedstat *usage)
{
    char text[80];
    if (!read_text(fd, text, sizeof text))
        return false;
    struct proc_schedstat totals = proc_schedstat_parse(text);
    *usage = (struct schedstat){totals.ran, totals.queued, totals.runs};
    return true;
}

/* A time is in milliseconds, with six decimals. */
static bool find_field(const char *text, const char *key, u64 *value)
{
    char *at = strstr(text, key);
    at = at ? strchr(at, ':') : NULL;
    if (!at)
        return false;
    *value = strtoull(at + 1, &at, 10);
    if (*at == '.')
        *value = *value * NS_PER_MS + strtoull(at + 1, NULL, 10);
    return true;
}

/* Both keys are longer than a thread's name, which comes first, can be. */
bool schedstat_read_switch(int fd, struct last_switch *last)
{
    char text[4096];
    return read_text(fd, text, sizeof text) &&
           find_field(text, "\nse.exec_start    ", &last->time) &&
           find_field(text, "\nnr_voluntary_switches", &last->blocks);
}

bool schedstat_is_runnable(pid_t pid, pid_t tid)
{
    char text[64];
    int fd = schedstat_open(pid, tid, "stat");
    const char *name_end = read_text(fd, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (fd >= 0)
        close(fd);
    return name_end && strncmp(name_end, ") R", 3) == 0;
}
