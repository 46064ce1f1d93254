#include "os/cgroup.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "os/mounts.h"

enum {
    ID_LENGTH = CONTAINER_ID_SIZE - 1,
    PROCS_LIMIT = 64 << 20,
    NUMBERS_LIMIT = 64 << 10,
};

/* Podman and CRI-O give each container's monitor a group of its own, named after the container. */
static bool is_monitor(const char *text, const char *id)
{
    static const char mark[] = "conmon-";
    size_t length = sizeof mark - 1;
    return (size_t)(id - text) >= length && memcmp(id - length, mark, length) == 0;
}

bool container_id_in(const char *text, char id[CONTAINER_ID_SIZE])
{
    id[0] = '\0';
    for (const char *at = text; *at && !(*at == '\n' && id[0]);) {
        size_t run = strspn(at, "0123456789abcdef");
        if (run == ID_LENGTH && !is_monitor(text, at)) {
            memcpy(id, at, ID_LENGTH);
            id[ID_LENGTH] = '\0';
        }
        at += MAX(run, 1);
    }
    return id[0];
}

bool proc_container(pid_t pid, char id[CONTAINER_ID_SIZE])
{
    struct buf text = {0};
    proc_read(pid, "cgroup", &text);
    bool found = container_id_in(buf_cstr(&text), id);
    buf_free(&text);
    return found;
}

static bool lists(const char *list, const char *word)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(word) && memcmp(list, word, length) == 0)
            return true;
    }
    return false;
}

static void add_mount(struct cgroup_mounts *mounts, const struct mount_entry *entry,
                      bool perf_event_on_v1)
{
    bool unified = strcmp(entry->type, "cgroup2") == 0;
    if (!unified && strcmp(entry->type, "cgroup") != 0)
        return;
    bool perf_event = unified ? !perf_event_on_v1 : lists(entry->options, "perf_event");
    GROW(mounts->items, mounts->capacity, mounts->count + 1);
    size_t place = mounts->count++;
    for (; perf_event && place && !mounts->items[place - 1].perf_event; place--)
        mounts->items[place] = mounts->items[place - 1];
    mounts->items[place] = (struct cgroup_mount){xstrdup(entry->folder), xstrdup(entry->root),
                                                 xstrdup(entry->options), unified, perf_event};
}

void cgroup_mounts_parse(struct cgroup_mounts *mounts, char *mountinfo, const char *own_cgroups)
{
    /* The controller serves v2 unless a v1 hierarchy has taken it. */
    bool on_v1 = strstr(own_cgroups, "perf_event:") || strstr(own_cgroups, "perf_event,");
    for (struct mount_entry entry; mounts_next(&mountinfo, &entry);)
        add_mount(mounts, &entry, on_v1);
}

int cgroup_mounts_read(struct cgroup_mounts *mounts)
{
    struct buf mountinfo = {0}, own_cgroups = {0};
    proc_read(getpid(), "cgroup", &own_cgroups);
    int status = proc_read(getpid(), "mountinfo", &mountinfo);
    cgroup_mounts_parse(mounts, buf_cstr(&mountinfo), buf_cstr(&own_cgroups));
    buf_free(&mountinfo);
    buf_free(&own_cgroups);
    return status;
}

const struct cgroup_mount *cgroup_mount_of(const struct cgroup_mounts *mounts, const char *folder)
{
    const struct cgroup_mount *best = NULL;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct cgroup_mount *mount = &mounts->items[i];
        size_t length = strlen(mount->folder);
        if (cgroup_is_inside(folder, mount->folder) && (!best || length >= strlen(best->folder)))
            best = mount;
    }
    return best;
}

void cgroup_mounts_free(struct cgroup_mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        free(mounts->items[i].folder);
        free(mounts->items[i].root);
        free(mounts->items[i].options);
    }
    free(mounts->items);
    *mounts = (struct cgroup_mounts){0};
}

/* A line is ID:CONTROLLERS:PATH, and v2's has no controllers. The result lies in `groups`. */
static const char *path_for(char *groups, const char *controller, bool *unified)
{
    const char *in_v2 = NULL;
    for (char *line; (line = strsep(&groups, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && lists(controllers, controller)) {
            *unified = false;
            return line;
        }
        if (line && !*controllers)
            in_v2 = line;
    }
    *unified = true;
    return in_v2;
}

/* The part of `path` below the mount's root, or NULL. A group outside our cgroup namespace is
 * reached through "..". */
static const char *below_root(const struct cgroup_mount *mount, const char *path)
{
    const char *root = strcmp(mount->root, "/") == 0 ? "" : mount->root;
    if (!starts_with(path, root))
        return NULL;
    path += strlen(root);
    if ((*path && *path != '/') || starts_with(path, "/../") || strcmp(path, "/..") == 0)
        return NULL;
    return strcmp(path, "/") == 0 ? "" : path;
}

bool cgroup_place_in(const struct cgroup_mounts *mounts, const char *groups, const char *controller,
                     struct cgroup_place *place)
{
    char *copy = xstrdup(groups);
    bool unified;
    const char *path = path_for(copy, controller, &unified), *longest = NULL;
    const struct cgroup_mount *best = NULL;
    for (size_t i = 0; path && i < mounts->count; i++) {
        const struct cgroup_mount *mount = &mounts->items[i];
        if (mount->unified != unified || (!unified && !lists(mount->options, controller)))
            continue;
        /* The mount that shows the most of the groups above. */
        const char *below = below_root(mount, path);
        if (below && (!longest || strlen(below) > strlen(longest))) {
            longest = below;
            best = mount;
        }
    }
    *place = (struct cgroup_place){0};
    if (best)
        *place = (struct cgroup_place){xformat("%s%s", best->folder, longest), strlen(best->folder),
                                       unified};
    free(copy);
    return best != NULL;
}

bool cgroup_place_of(pid_t pid, const char *controller, struct cgroup_place *place)
{
    struct cgroup_mounts mounts = {0};
    struct buf groups = {0};
    cgroup_mounts_read(&mounts);
    proc_read(pid, "cgroup", &groups);
    bool found = cgroup_place_in(&mounts, buf_cstr(&groups), controller, place);
    buf_free(&groups);
    cgroup_mounts_free(&mounts);
    return found;
}

bool cgroup_place_up(struct cgroup_place *place)
{
    char *slash = strrchr(place->folder + place->mount_length, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

bool cgroup_read_number(const char *folder, const char *file, const char *key, u64 *value)
{
    char *path = xformat("%s/%s", folder, file);
    struct buf text = {0};
    read_file(path, NUMBERS_LIMIT, &text);
    bool found = false;
    for (char *rest = buf_cstr(&text), *line; !found && (line = strsep(&rest, "\n"));)
        if (!key || (strcmp(strsep(&line, " "), key) == 0 && line))
            found = parse_u64(strsep(&line, " "), value);
    buf_free(&text);
    free(path);
    return found;
}

bool cgroup_cpu_time(const char *folder, bool unified, u64 *all, u64 *system)
{
    if (unified ? !cgroup_read_number(folder, "cpu.stat", "usage_usec", all) ||
                      !cgroup_read_number(folder, "cpu.stat", "system_usec", system)
                : !cgroup_read_number(folder, "cpuacct.usage", NULL, all) ||
                      !cgroup_read_number(folder, "cpuacct.stat", "system", system))
        return false;
    *all *= unified ? 1000 : 1;
    *system = unified ? *system * 1000 : proc_ticks_ns(*system);
    return true;
}

bool cgroup_cpu_quota(const char *folder, bool unified, double *cores)
{
    u64 quota, period = 0;
    char key[24];
    if (!cgroup_read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", NULL, &quota))
        return false;
    /* v2 writes "QUOTA PERIOD". */
    snprintf(key, sizeof key, "%" PRIu64, quota);
    cgroup_read_number(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified ? key : NULL,
                       &period);
    if (period)
        *cores = (double)quota / (double)period;
    return period != 0;
}

void cgroup_each(const char *folder, void (*visit)(const char *folder, void *context),
                 void *context)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    visit(folder, context);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        char *child = xformat("%s/%s", folder, entry->d_name);
        cgroup_each(child, visit, context);
        free(child);
    }
    closedir(entries);
}

void cgroup_own_pids(const char *folder, struct pids *out)
{
    char *path = xformat("%s/cgroup.procs", folder);
    struct buf text = {0};
    read_file(path, PROCS_LIMIT, &text);
    u64 pid;
    /* A process of another pid namespace is listed as 0. */
    for (char *rest = buf_cstr(&text), *line; (line = strsep(&rest, "\n"));)
        if (parse_u64(line, &pid) && pid)
            pids_add(out, (pid_t)pid);
    buf_free(&text);
    free(path);
}

static void add_members(const char *folder, void *out)
{
    cgroup_own_pids(folder, out);
}

void cgroup_pids(const char *folder, struct pids *out)
{
    cgroup_each(folder, add_members, out);
}

bool cgroup_has_processes(const char *folder)
{
    struct pids pids = {0};
    cgroup_own_pids(folder, &pids);
    if (!pids.count)
        cgroup_pids(folder, &pids);
    bool found = pids.count > 0;
    pids_free(&pids);
    return found;
}

bool cgroup_is_inside(const char *folder, const char *group)
{
    return starts_with(folder, group) && strchr("/", folder[strlen(group)]);
}
