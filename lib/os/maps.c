#include "os/maps.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "os/procfs.h"

/* Reads a number and the one character that must follow it. */
static bool take_number(char **at, int base, char separator, u64 *value)
{
    char *end;
    *value = strtoull(*at, &end, base);
    if (end == *at || (*end != separator && *end))
        return false;
    *at = *end ? end + 1 : end;
    return true;
}

/* The kernel escapes a newline in a path, and nothing else. */
static void unescape(char *path)
{
    for (char *at = path; (at = strstr(at, "\\012"));) {
        *at++ = '\n';
        memmove(at, at + 3, strlen(at + 3) + 1);
    }
}

static bool parse_line(char *at, struct proc_mapping *mapping)
{
    if (!take_number(&at, 16, '-', &mapping->start) || !take_number(&at, 16, ' ', &mapping->end) ||
        strnlen(at, 5) < 5)
        return false;
    mapping->prot = (at[0] == 'r' ? PROT_READ : 0) | (at[1] == 'w' ? PROT_WRITE : 0) |
                    (at[2] == 'x' ? PROT_EXEC : 0);
    mapping->shared = at[3] == 's';
    at += 5;
    u64 major, minor;
    if (!take_number(&at, 16, ' ', &mapping->offset) || !take_number(&at, 16, ':', &major) ||
        !take_number(&at, 16, ' ', &minor) || !take_number(&at, 10, ' ', &mapping->inode))
        return false;
    mapping->major = (u32)major;
    mapping->minor = (u32)minor;
    at += strspn(at, " ");
    unescape(at);
    mapping->path = at;
    return mapping->start < mapping->end;
}

void proc_maps_parse(struct proc_maps *maps)
{
    maps->count = 0;
    for (char *rest = buf_cstr(&maps->text), *line; (line = strsep(&rest, "\n"));) {
        GROW(maps->items, maps->capacity, maps->count + 1);
        if (parse_line(line, &maps->items[maps->count]))
            maps->count++;
    }
}

/* A main thread that has exited shows no mappings, but the threads that outlive it do. */
static void read_from_other_thread(pid_t pid, struct buf *text)
{
    struct pids threads = {0};
    proc_threads(pid, &threads);
    for (size_t i = 0; i < threads.count && !text->size; i++)
        if (threads.items[i] != pid)
            proc_read(threads.items[i], "maps", text);
    pids_free(&threads);
}

int proc_maps(pid_t pid, struct proc_maps *maps)
{
    maps->count = 0;
    int status = proc_read(pid, "maps", &maps->text);
    if (status < 0 || !maps->text.size) {
        maps->text.size = 0;
        read_from_other_thread(pid, &maps->text);
    }
    proc_maps_parse(maps);
    return maps->count ? 0 : status;
}

const struct proc_mapping *proc_maps_find(const struct proc_maps *maps, u64 address)
{
    for (size_t low = 0, high = maps->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (address < maps->items[middle].start)
            high = middle;
        else if (address >= maps->items[middle].end)
            low = middle + 1;
        else
            return &maps->items[middle];
    }
    return NULL;
}

void proc_maps_free(struct proc_maps *maps)
{
    free(maps->items);
    buf_free(&maps->text);
    *maps = (struct proc_maps){0};
}
