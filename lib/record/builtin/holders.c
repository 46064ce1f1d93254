#include "record/builtin/holders.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SPARE_FDS = 16, /* for reading /proc */
    LEAST_WORTH_A_CHILD = 16,
};

int holders_ceiling(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    getrlimit(RLIMIT_NOFILE, &limit);
    return (int)MIN(limit.rlim_cur, INT_MAX) - SPARE_FDS;
}

void holders_init(struct holders *holders)
{
    *holders = (struct holders){.ceiling = holders_ceiling(), .lifeline = {-1, -1}};
}

static void close_own(struct holders *holders)
{
    while (holders->count)
        close(holders->fds[--holders->count]);
}

static _Noreturn void hold(const struct holders *holders)
{
    /* Our reader waits for the end of stdout, and other holders for the end of their lifelines. */
    size_t size = (size_t)holders->ceiling + SPARE_FDS;
    bool *kept = xcalloc(size, sizeof *kept);
    kept[holders->lifeline[0]] = true;
    for (size_t i = 0; i < holders->count; i++)
        kept[holders->fds[i]] = true;
    for (size_t fd = 0; fd < size; fd++)
        if (!kept[fd])
            close((int)fd);
    char byte;
    while (read(holders->lifeline[0], &byte, 1) < 0 && errno == EINTR)
        continue;
    _exit(0);
}

/* If this fails, the next open does too, and says why. */
static void hand_over(struct holders *holders)
{
    if (holders->lifeline[0] < 0 && pipe2(holders->lifeline, O_CLOEXEC) < 0)
        return;
    pid_t child = fork();
    if (child == 0)
        hold(holders);
    if (child < 0)
        return;
    pids_add(&holders->children, child);
    close_own(holders);
}

void holders_keep(struct holders *holders, int fd)
{
    GROW(holders->fds, holders->capacity, holders->count + 1);
    holders->fds[holders->count++] = fd;
    if (fd >= holders->ceiling && holders->count >= LEAST_WORTH_A_CHILD)
        hand_over(holders);
}

void holders_release(struct holders *holders)
{
    for (size_t i = 0; i < COUNT_OF(holders->lifeline); i++)
        if (holders->lifeline[i] >= 0)
            close(holders->lifeline[i]);
    close_own(holders);
    for (size_t i = 0; i < holders->children.count; i++)
        waitpid(holders->children.items[i], NULL, 0);
    free(holders->fds);
    pids_free(&holders->children);
    holders_init(holders);
}
