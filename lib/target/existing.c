#include "target/existing.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/file.h"
#include "perfio/sideband.h"
#include "procfs/maps.h"
#include "procfs/procfs.h"

enum {
    MODULES_LIMIT = 4 << 20
};

static struct sample_id who_is(const struct existing *existing, pid_t pid, pid_t tid)
{
    return (struct sample_id){.pid = pid, .tid = tid, .time = existing->time, .id = existing->id};
}

void existing_threads(const struct existing *existing, pid_t pid)
{
    struct pids threads = {0};
    proc_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        char name[PROC_COMM_SIZE];
        if (proc_comm(threads.items[i], name) < 0)
            continue;
        struct sample_id who = who_is(existing, pid, threads.items[i]);
        struct comm_record comm = {.pid = pid, .tid = who.tid, .name = name};
        comm_encode(existing->out, existing->attr, &who, &comm);
    }
    pids_free(&threads);
}

void existing_mapping(const struct existing *existing, pid_t pid,
                      const struct proc_mapping *mapping)
{
    struct sample_id who = who_is(existing, pid, pid);
    /* The kernel's own records give named anonymous memory no name either. */
    bool anonymous = !*mapping->path || strncmp(mapping->path, "[anon:", 6) == 0;
    struct mmap_record mmap = {
        .misc =
            PERF_RECORD_MISC_USER | (mapping->prot & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA),
        .pid = pid,
        .tid = pid,
        .start = mapping->start,
        .length = mapping->end - mapping->start,
        .pgoff = mapping->offset,
        .major = mapping->major,
        .minor = mapping->minor,
        .inode = mapping->inode,
        .prot = mapping->prot,
        .flags = mapping->shared ? MAP_SHARED : MAP_PRIVATE,
        .path = anonymous ? "//anon" : mapping->path,
    };
    mmap_encode(existing->out, existing->attr, &who, &mmap);
}

int existing_mappings(const struct existing *existing, pid_t pid)
{
    struct proc_maps maps = {0};
    int status = proc_maps(pid, &maps);
    for (size_t i = 0; i < maps.count; i++)
        if ((maps.items[i].prot & PROT_EXEC) || (existing->with_data && maps.items[i].inode))
            existing_mapping(existing, pid, &maps.items[i]);
    proc_maps_free(&maps);
    return status;
}

int existing_process(const struct existing *existing, pid_t pid)
{
    existing_threads(existing, pid);
    return existing_mappings(existing, pid);
}

static void add_kernel_mapping(const struct existing *existing, const char *path, u64 start,
                               u64 length, u64 pgoff)
{
    struct sample_id who = who_is(existing, -1, 0);
    struct mmap_record mmap = {
        .misc = PERF_RECORD_MISC_KERNEL,
        .pid = -1,
        .start = start,
        .length = length,
        .pgoff = pgoff,
        .prot = PROT_READ | PROT_EXEC,
        .path = path,
    };
    mmap_encode(existing->out, existing->attr, &who, &mmap);
}

/* Where the kernel's code begins, under the name that perf relocates by. It is near the top of a
 * file that takes a tenth of a second to read whole. */
static u64 kernel_start(char name[8])
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return 0;
    u64 start = 0;
    for (char line[1024]; fgets(line, sizeof line, symbols);) {
        char *end;
        u64 address = strtoull(line, &end, 16);
        const char *symbol = strrchr(end, ' ');
        if (symbol && (!strcmp(symbol, " _text\n") || !strcmp(symbol, " _stext\n"))) {
            snprintf(name, 8, "%.*s", (int)strlen(symbol) - 2, symbol + 1);
            start = address;
            break;
        }
    }
    fclose(symbols);
    return start;
}

/* A line is: NAME SIZE USERS DEPENDENTS STATE ADDRESS */
static void add_modules(const struct existing *existing)
{
    struct buf text = {0};
    read_file("/proc/modules", MODULES_LIMIT, &text);
    for (char *rest = buf_cstr(&text), *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " ");
        const char *address = line ? strstr(line, " 0x") : NULL;
        u64 start = address ? strtoull(address, NULL, 16) : 0;
        if (!start)
            continue;
        char *path = xformat("[%s]", name);
        add_kernel_mapping(existing, path, start, strtoull(line, NULL, 10), 0);
        free(path);
    }
    buf_free(&text);
}

void existing_kernel(const struct existing *existing)
{
    char name[8], path[32];
    u64 start = kernel_start(name);
    if (!start)
        return;
    /* No kernel's code is this long, and x86-64 keeps its modules from here on. */
    u64 end = MIN(start + (128ULL << 20), start < 0xffffffffc0000000 ? 0xffffffffc0000000 : ~0ULL);
    snprintf(path, sizeof path, "[kernel.kallsyms]%s", name);
    add_kernel_mapping(existing, path, start, end - start, start);
    add_modules(existing);
}
