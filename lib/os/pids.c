#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "os/procfs.h"

void pids_add(struct pids *pids, pid_t pid)
{
    GROW(pids->items, pids->capacity, pids->count + 1);
    pids->items[pids->count++] = pid;
}

bool pids_has(const struct pids *pids, pid_t pid)
{
    for (size_t i = 0; i < pids->count; i++)
        if (pids->items[i] == pid)
            return true;
    return false;
}

bool pid_exists(pid_t pid)
{
    return kill(pid, 0) == 0 || errno != ESRCH;
}

bool pids_all_exist(const struct pids *pids)
{
    for (size_t i = 0; i < pids->count; i++)
        if (!pid_exists(pids->items[i]))
            return false;
    return true;
}

static int compare_pids(const void *a, const void *b)
{
    pid_t left = *(const pid_t *)a, right = *(const pid_t *)b;
    return (left > right) - (left < right);
}

void pids_sort(struct pids *pids)
{
    if (!pids->count)
        return;
    qsort(pids->items, pids->count, sizeof *pids->items, compare_pids);
    size_t kept = 1;
    for (size_t i = 1; i < pids->count; i++)
        if (pids->items[i] != pids->items[kept - 1])
            pids->items[kept++] = pids->items[i];
    pids->count = kept;
}

void pids_free(struct pids *pids)
{
    free(pids->items);
    *pids = (struct pids){0};
}
