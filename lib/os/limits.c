#include "os/limits.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "os/cgroup.h"

#define TEXT_LIMIT (64 << 10)
/* v1 writes "no limit" as the largest number of whole pages. */
#define NO_LIMIT_FROM (1ULL << 60)

static const char *read_text(const char *folder, const char *file, struct buf *text)
{
    char *path = xformat("%s/%s", folder, file);
    text->size = 0;
    read_file(path, TEXT_LIMIT, text);
    free(path);
    return buf_cstr(text);
}

/* UINT64_MAX for "max", "-1" and a file that is not there. */
static u64 read_number(const char *folder, const char *file)
{
    u64 number;
    return cgroup_read_number(folder, file, NULL, &number) ? number : UINT64_MAX;
}

/* The number on the line that begins with `key`, which includes its separator; or 0. */
static u64 keyed_number(const char *text, const char *key)
{
    for (const char *at = text; (at = strstr(at, key)); at++)
        if (at == text || at[-1] == '\n')
            return strtoull(at + strlen(key), NULL, 10);
    return 0;
}

static void add(struct limits *limits, struct limit limit, const char *file, u64 most)
{
    if (most >= NO_LIMIT_FROM)
        return;
    limit.folder = limit.folder ? xstrdup(limit.folder) : NULL;
    limit.file = file;
    limit.most = most;
    GROW(limits->items, limits->capacity, limits->count + 1);
    limits->items[limits->count++] = limit;
}

static void add_file(struct limits *limits, struct limit limit, const char *file)
{
    add(limits, limit, file, read_number(limit.folder, file));
}

static void add_memory(struct limits *limits, struct limit limit, bool topmost)
{
    if (limit.unified) {
        add_file(limits, limit, "memory.max");
        /* Past this one the whole group is slowed down. */
        add_file(limits, limit, "memory.high");
        return;
    }
    u64 own = read_number(limit.folder, "memory.limit_in_bytes");
    add(limits, limit, "memory.limit_in_bytes", own);
    if (!topmost)
        return;
    /* All that a container can know of the groups above its own. */
    struct buf text = {0};
    u64 above =
        keyed_number(read_text(limit.folder, "memory.stat", &text), "hierarchical_memory_limit ");
    if (above && above < own)
        add(limits, limit, "hierarchical_memory_limit", above);
    buf_free(&text);
}

static void add_quota(struct limits *limits, struct limit limit)
{
    double cores;
    if (cgroup_cpu_quota(limit.folder, limit.unified, &cores))
        add(limits, limit, limit.unified ? "cpu.max" : "cpu.cfs_quota_us",
            MAX((u64)(cores * 1000), 1));
}

static void add_hierarchy(struct limits *limits, pid_t pid, enum resource resource,
                          const char *controller)
{
    struct cgroup_place place;
    if (!cgroup_place_of(pid, controller, &place))
        return;
    struct limit limit = {.resource = resource, .folder = place.folder, .unified = place.unified};
    do {
        if (resource == RESOURCE_MEMORY)
            add_memory(limits, limit, !place.folder[place.mount_length]);
        else if (resource == RESOURCE_PIDS)
            add_file(limits, limit, "pids.max");
        else
            add_quota(limits, limit);
    } while (cgroup_place_up(&place));
    free(place.folder);
}

void limits_read(pid_t pid, struct limits *limits)
{
    add_hierarchy(limits, pid, RESOURCE_MEMORY, "memory");
    add_hierarchy(limits, pid, RESOURCE_PIDS, "pids");
    add_hierarchy(limits, pid, RESOURCE_CPU, "cpu");
    struct buf text = {0};
    const char *machine = read_text("/proc", "meminfo", &text);
    if (strstr(machine, "MemAvailable:"))
        add(limits, (struct limit){.resource = RESOURCE_MEMORY}, "MemTotal",
            keyed_number(machine, "MemTotal:") << 10);
    buf_free(&text);
}

void limits_free(struct limits *limits)
{
    for (size_t i = 0; i < limits->count; i++)
        free(limits->items[i].folder);
    free(limits->items);
    *limits = (struct limits){0};
}

static u64 memory_used(const struct limit *limit)
{
    struct buf text = {0};
    u64 used = limit->most, returnable;
    if (!limit->folder) {
        returnable = keyed_number(read_text("/proc", "meminfo", &text), "MemAvailable:") << 10;
    } else if (limit->unified) {
        const char *stat = read_text(limit->folder, "memory.stat", &text);
        used = read_number(limit->folder, "memory.current");
        returnable = keyed_number(stat, "inactive_file ") + keyed_number(stat, "active_file ") +
                     keyed_number(stat, "slab_reclaimable ");
    } else {
        const char *stat = read_text(limit->folder, "memory.stat", &text);
        used = read_number(limit->folder, "memory.usage_in_bytes");
        returnable =
            keyed_number(stat, "total_inactive_file ") + keyed_number(stat, "total_active_file ");
    }
    buf_free(&text);
    return saturating_less(used, returnable);
}

static u64 used_of(const struct limit *limit)
{
    if (limit->resource == RESOURCE_MEMORY)
        return memory_used(limit);
    return limit->resource == RESOURCE_PIDS ? read_number(limit->folder, "pids.current") : 0;
}

struct headroom limits_headroom(const struct limits *limits, enum resource resource)
{
    struct headroom least = {UINT64_MAX, NULL};
    for (size_t i = 0; i < limits->count; i++) {
        const struct limit *limit = &limits->items[i];
        u64 used = limit->resource == resource ? used_of(limit) : UINT64_MAX;
        if (used < NO_LIMIT_FROM && saturating_less(limit->most, used) < least.spare)
            least = (struct headroom){saturating_less(limit->most, used), limit};
    }
    return least;
}

char *limit_describe(const struct limit *limit)
{
    if (!limit->folder)
        return xformat("the machine's memory (%.0f MB)", megabytes(limit->most));
    if (limit->resource == RESOURCE_MEMORY)
        return xformat("the memory limit (%.0f MB: %s of '%s')", megabytes(limit->most),
                       limit->file, limit->folder);
    if (limit->resource == RESOURCE_PIDS)
        return xformat("%s (%" PRIu64 ", of '%s')", limit->file, limit->most, limit->folder);
    return xformat("the CPU quota (%g cores: %s of '%s')", (double)limit->most / 1000, limit->file,
                   limit->folder);
}
