#include "record/pmu/files.h"

#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "record/pmu/terms.h"

#define FILE_LIMIT 65536

char *pmu_read_line(const char *format, ...)
{
    char path[PATH_MAX];
    struct buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX || read_file(path, FILE_LIMIT, &text) < 0) {
        buf_free(&text);
        return NULL;
    }
    char *line = buf_cstr(&text);
    line[strcspn(line, "\r\n")] = '\0';
    return line;
}

void pmu_add_cpus_of(pid_t tid, cpu_set_t *cpus)
{
    cpu_set_t allowed;
    if (sched_getaffinity(tid, sizeof allowed, &allowed) == 0)
        CPU_OR(cpus, cpus, &allowed);
}

/* We may have been started on fewer CPUs than our cpuset has. */
static void add_own_cpuset(cpu_set_t *cpus)
{
    cpu_set_t own, all;
    if (sched_getaffinity(0, sizeof own, &own) < 0)
        return;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    pmu_add_cpus_of(0, cpus);
    sched_setaffinity(0, sizeof own, &own);
}

void pmu_online_cpus(cpu_set_t *cpus)
{
    char *line = pmu_read_line("/sys/devices/system/cpu/online");
    if (!line || !pmu_parse_cpus(line, cpus) || !CPU_COUNT(cpus)) {
        CPU_ZERO(cpus);
        for (long cpu = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1); cpu-- > 0;)
            CPU_SET(cpu, cpus);
    }
    add_own_cpuset(cpus);
    free(line);
}

static int natural_order(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

struct pmu_names pmu_read_names(const char *folder, const char *subfolder)
{
    struct pmu_names names = {0};
    size_t capacity = 0;
    char *path = xformat("%s/%s", folder, subfolder);
    DIR *dir = opendir(path);
    free(path);
    if (!dir)
        return names;
    for (struct dirent *entry; (entry = readdir(dir));) {
        if (entry->d_name[0] == '.')
            continue;
        GROW(names.list, capacity, names.count + 1);
        names.list[names.count++] = xstrdup(entry->d_name);
    }
    closedir(dir);
    if (names.count)
        qsort(names.list, names.count, sizeof *names.list, natural_order);
    return names;
}

void pmu_names_free(struct pmu_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->list[i]);
    free(names->list);
    *names = (struct pmu_names){0};
}

char *pmu_find_name(const char *folder, const char *subfolder, const char *name)
{
    struct pmu_names names = pmu_read_names(folder, subfolder);
    const char *best = NULL;
    for (size_t i = 0; i < names.count; i++) {
        if (best ? strcmp(names.list[i], name) == 0 : pmu_same_name(names.list[i], name))
            best = names.list[i];
    }
    char *found = best ? xstrdup(best) : NULL;
    pmu_names_free(&names);
    return found;
}
