#include "procfs/cgroup.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    ID_LENGTH = CONTAINER_ID_SIZE - 1,
    PROCS_LIMIT = 64 << 20,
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

/* mountinfo writes a space, a tab, a newline and a backslash as three octal digits. */
static char *unescaped(const char *text)
{
    char *path = xstrdup(text), *out = path;
    for (const char *at = text; *at; at++) {
        if (*at == '\\' && strspn(at + 1, "01234567") >= 3) {
            *out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
    return path;
}

static void add_mount(struct cgroup_mounts *mounts, char *line, bool perf_event_on_v1)
{
    const char *type = strstr(line, " - ");
    if (!type)
        return;
    bool unified = starts_with(type, " - cgroup2 ");
    if (!unified && !starts_with(type, " - cgroup "))
        return;
    bool perf_event =
        unified ? !perf_event_on_v1 : strstr(strrchr(type, ' '), "perf_event") != NULL;
    const char *folder = NULL;
    for (int field = 0; field < 5; field++)
        folder = strsep(&line, " ");
    if (!folder)
        return;
    GROW(mounts->items, mounts->capacity, mounts->count + 1);
    size_t place = mounts->count++;
    for (; perf_event && place && !mounts->items[place - 1].perf_event; place--)
        mounts->items[place] = mounts->items[place - 1];
    mounts->items[place] = (struct cgroup_mount){unescaped(folder), unified, perf_event};
}

void cgroup_mounts_parse(struct cgroup_mounts *mounts, char *mountinfo, const char *own_cgroups)
{
    /* The controller serves v2 unless a v1 hierarchy has taken it. */
    bool on_v1 = strstr(own_cgroups, "perf_event:") || strstr(own_cgroups, "perf_event,");
    for (char *line; (line = strsep(&mountinfo, "\n"));)
        add_mount(mounts, line, on_v1);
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
        if (starts_with(folder, mount->folder) && (!folder[length] || folder[length] == '/') &&
            (!best || length >= strlen(best->folder)))
            best = mount;
    }
    return best;
}

void cgroup_mounts_free(struct cgroup_mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++)
        free(mounts->items[i].folder);
    free(mounts->items);
    *mounts = (struct cgroup_mounts){0};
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

static void add_members(const char *folder, void *out)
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

void cgroup_pids(const char *folder, struct pids *out)
{
    cgroup_each(folder, add_members, out);
}
