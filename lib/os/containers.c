#include "os/containers.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "os/program.h"

enum {
    EXEC_WAIT_MS = 20
};

static bool is_in_inner_namespace(pid_t pid, bool if_gone)
{
    struct proc_status status;
    return proc_status(pid, &status) == 0 ? status.nspid_count > 1 : if_gone;
}

/* A browser's sandbox has a pid namespace too, but shares its group with the browser. */
static bool holds_only_inner(const char *folder)
{
    struct pids pids = {0};
    cgroup_own_pids(folder, &pids);
    bool only = pids.count && is_in_inner_namespace(pids.items[0], false);
    for (size_t i = 1; only && i < pids.count; i++)
        only = is_in_inner_namespace(pids.items[i], true);
    pids_free(&pids);
    return only;
}

/* LXC and systemd inside a container move its processes to groups below its own. */
static bool is_named_for_a_guest(const char *leaf)
{
    return starts_with(leaf, "lxc.payload.") || starts_with(leaf, "systemd-nspawn@");
}

static bool identify(const char *folder, char id[CONTAINER_ID_SIZE])
{
    const char *leaf = path_leaf(folder);
    if (container_id_in(leaf, id))
        return true;
    snprintf(id, CONTAINER_ID_SIZE, "%s", leaf);
    return is_named_for_a_guest(leaf) || holds_only_inner(folder);
}

/* A group comes before those below it, so the first to carry an id is the container's own. Inside
 * one, only another id is another container. */
static void consider(const char *folder, void *context)
{
    struct containers *found = context;
    struct container container;
    bool has_id = container_id_in(path_leaf(folder), container.id);
    for (size_t i = 0; i < found->count; i++)
        if (has_id ? strcmp(found->items[i].id, container.id) == 0
                   : cgroup_is_inside(folder, found->items[i].folder))
            return;
    if (!identify(folder, container.id) || !cgroup_has_processes(folder))
        return;
    container.folder = xstrdup(folder);
    GROW(found->items, found->capacity, found->count + 1);
    found->items[found->count++] = container;
}

void containers_add(struct containers *out, const char *folder)
{
    cgroup_each(folder, consider, out);
}

void containers_list(struct containers *out, const char *folder)
{
    struct cgroup_mounts mounts = {0};
    containers_free(out);
    if (folder)
        containers_add(out, folder);
    else
        cgroup_mounts_read(&mounts);
    for (size_t i = 0; i < mounts.count && !out->count; i++)
        containers_add(out, mounts.items[i].folder);
    cgroup_mounts_free(&mounts);
}

void containers_free(struct containers *containers)
{
    for (size_t i = 0; i < containers->count; i++)
        free(containers->items[i].folder);
    free(containers->items);
    *containers = (struct containers){0};
}

/* The outermost group above the process that is a container, or the one that has this id. */
static bool find_around(pid_t pid, const char *wanted, struct container *found)
{
    struct cgroup_place place;
    char id[CONTAINER_ID_SIZE];
    found->folder = NULL;
    for (bool more = cgroup_place_of(pid, "perf_event", &place); more;
         more = cgroup_place_up(&place)) {
        if (place.folder[place.mount_length] && identify(place.folder, id) &&
            (!wanted || strcmp(id, wanted) == 0)) {
            free(found->folder);
            found->folder = xstrdup(place.folder);
            memcpy(found->id, id, sizeof id);
        }
    }
    free(place.folder);
    return found->folder != NULL;
}

bool container_of(pid_t pid, char id[CONTAINER_ID_SIZE])
{
    struct container container;
    if (proc_container(pid, id))
        return true;
    if (!is_in_inner_namespace(pid, false) || !find_around(pid, NULL, &container))
        return false;
    memcpy(id, container.id, sizeof container.id);
    free(container.folder);
    return true;
}

bool container_id_is_digits(const char *id)
{
    return strspn(id, "0123456789abcdef") == CONTAINER_ID_SIZE - 1;
}

/* Only a thread inside its namespace can read it, and a seccomp filter may kill for the way in. */
static char *own_host_name(pid_t pid, const char *id)
{
    struct proc_status status;
    char ours[HOST_NAME_MAX + 1] = "", theirs[HOST_NAME_MAX + 1] = "";
    if (proc_own_status(&status) < 0 || status.seccomp)
        return NULL;
    int home = proc_open(getpid(), "ns/uts", O_RDONLY), away = proc_open(pid, "ns/uts", O_RDONLY);
    gethostname(ours, sizeof ours);
    /* The way back is tried first. */
    if (setns(home, CLONE_NEWUTS) == 0 && setns(away, CLONE_NEWUTS) == 0) {
        gethostname(theirs, sizeof theirs);
        setns(home, CLONE_NEWUTS);
    }
    if (home >= 0)
        close(home);
    if (away >= 0)
        close(away);
    return starts_with(id, theirs) || strcmp(ours, theirs) == 0 ? NULL : xstrdup(theirs);
}

/* We often hear of a container by the exec of its first program, before that has a command line.
 * If it still has none after a moment, what ps shows must do. */
static char *name_by_first(const char *id, pid_t first)
{
    struct program_names names;
    char *name = NULL;
    for (int try = 0; !program_names_read(first, &names) && try < EXEC_WAIT_MS && proc_alive(first);
         try++)
        usleep(1000);
    if (*names.comm && !starts_with(names.comm, "runc") && !starts_with(names.comm, "crun") &&
        strcmp(names.comm, "exe") != 0) {
        name = own_host_name(first, id);
        name = name ? name : xstrdup(program_name(&names));
    }
    program_names_free(&names);
    return name;
}

static pid_t oldest_process(const char *folder)
{
    struct pids pids = {0};
    struct proc_stat stat;
    pid_t oldest = 0;
    u64 since = UINT64_MAX;
    cgroup_pids(folder, &pids);
    pids_sort(&pids);
    for (size_t i = 0; i < pids.count; i++) {
        if (proc_stat(pids.items[i], &stat) == 0 && stat.start_ticks < since) {
            oldest = pids.items[i];
            since = stat.start_ticks;
        }
    }
    pids_free(&pids);
    return oldest;
}

char *container_name(const struct container *container)
{
    if (!container_id_is_digits(container->id))
        return xstrdup(container->id);
    char *name = container_given_name(container->id);
    return name ? name : name_by_first(container->id, oldest_process(container->folder));
}

char *container_name_of(const char *id, pid_t member)
{
    struct container container;
    if (find_around(member, id, &container)) {
        char *name = container_name(&container);
        free(container.folder);
        return name;
    }
    return container_given_name(id);
}

char *container_label(const char *id, const char *name)
{
    if (!container_id_is_digits(id))
        return xstrdup(id);
    return name ? xformat("%s (%.*s)", name, CONTAINER_SHORT_ID, id)
                : xstrndup(id, CONTAINER_SHORT_ID);
}

bool container_name_matches(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    for (const char *part = name; part; part = strchr(part, '/') ? strchr(part, '/') + 1 : NULL) {
        /* A namespace alone is too much. */
        bool is_namespace = part == name && !strchr(wanted, '/') && strchr(name, '/');
        if (!is_namespace && starts_with(part, wanted) && (!part[length] || part[length] == '/'))
            return true;
    }
    return false;
}
