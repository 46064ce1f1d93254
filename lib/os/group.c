#include "os/group.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/nearest.h"
#include "base/text.h"
#include "os/containers.h"

enum {
    MOST_LISTED = 8
};

/* The ways in which a word can mean a container. The first that fits any is taken. */
enum way {
    BY_WHOLE_ID,
    BY_GIVEN_NAME,
    BY_ID_PREFIX,
    BY_GROUP_NAME, /* runc and ctr take any word as an id, and name the group after it */
    BY_ANY_NAME,
    WAY_COUNT
};

struct search {
    const char *wanted;
    enum way way;
    struct containers all;
    struct containers found;
};

static void add_found(struct search *search, const char *id, const char *folder)
{
    struct containers *found = &search->found;
    GROW(found->items, found->capacity, found->count + 1);
    snprintf(found->items[found->count].id, CONTAINER_ID_SIZE, "%s", id);
    found->items[found->count++].folder = xstrdup(folder);
}

static bool fits(const struct search *search, const struct container *container)
{
    if (!container_id_is_digits(container->id))
        return false;
    if (search->way == BY_WHOLE_ID || search->way == BY_ID_PREFIX)
        return starts_with(container->id, search->wanted) &&
               (search->way == BY_ID_PREFIX || container_id_is_digits(search->wanted));
    char *name = search->way == BY_GIVEN_NAME ? container_given_name(container->id)
                                              : container_name(container);
    bool matches = name && container_name_matches(name, search->wanted);
    free(name);
    return matches;
}

static void consider_group(const char *folder, void *context)
{
    struct search *search = context;
    if (strcmp(path_leaf(folder), search->wanted) == 0 && cgroup_has_processes(folder))
        add_found(search, search->wanted, folder);
}

static void search_one_way(struct search *search, const char *mount)
{
    if (search->way == BY_GROUP_NAME) {
        cgroup_each(mount, consider_group, search);
        return;
    }
    for (size_t i = 0; i < search->all.count; i++)
        if (fits(search, &search->all.items[i]))
            add_found(search, search->all.items[i].id, search->all.items[i].folder);
}

/* Whether the word is the name of a pod, which holds all that was found. */
static bool is_one_pod(const struct search *search)
{
    char *first =
        search->way == BY_GIVEN_NAME ? container_given_name(search->found.items[0].id) : NULL;
    size_t length = first ? (size_t)(path_leaf(first) - first) : 0;
    bool same = length > 0;
    for (size_t i = 1; same && i < search->found.count; i++) {
        char *name = container_given_name(search->found.items[i].id);
        same = name && strncmp(name, first, length) == 0;
        free(name);
    }
    free(first);
    return same;
}

static int refuse_ambiguous(const struct search *search, struct error *err)
{
    struct buf list = {0};
    for (size_t i = 0; i < MIN(search->found.count, MOST_LISTED); i++) {
        const struct container *container = &search->found.items[i];
        char *name = container_name(container), *label = container_label(container->id, name);
        buf_puts(&list, i ? ", " : "");
        if (search->way == BY_ID_PREFIX)
            buf_printf(&list, "%.*s", (int)strlen(search->wanted) + CONTAINER_SHORT_ID,
                       container->id);
        else
            buf_printf(&list, "%.200s", search->way == BY_GROUP_NAME ? container->folder : label);
        free(label);
        free(name);
    }
    fail(err, EINVAL, "container '%s' is ambiguous: it matches %zu containers: %s", search->wanted,
         search->found.count, buf_cstr(&list));
    error_fix(err, search->way == BY_GROUP_NAME ? "give one of those to --cgroup"
                   : search->way == BY_ID_PREFIX
                       ? "give more of its id"
                       : "give the ids of those that you want, between commas");
    buf_free(&list);
    return -EINVAL;
}

static int refuse_unknown(const struct search *search, struct error *err)
{
    struct nearest nearest = {.wanted = path_leaf(search->wanted)};
    for (size_t i = 0; i < search->all.count; i++) {
        char *name = container_name(&search->all.items[i]), *rest = name;
        if (name && strchr(name, '/'))
            strsep(&rest, "/");
        for (const char *part; (part = strsep(&rest, "/"));)
            nearest_offer(&nearest, part);
        free(name);
    }
    char *names = nearest_take(&nearest);
    fail(err, ENOENT, "cannot find container '%s': no running container has such an id or name",
         search->wanted);
    if (*names)
        error_fix(err, "the nearest names are %s", names);
    else
        error_fix(
            err,
            "run this on the container's host, with what docker ps, podman ps or crictl ps shows");
    free(names);
    return -ENOENT;
}

static void take_found(struct target *target, const struct search *search)
{
    for (size_t i = 0; i < search->found.count; i++) {
        if (i)
            target = target->next = xmemdup(
                &(struct target){.kind = TARGET_CGROUP, .next = target->next}, sizeof *target);
        char *id =
            xstrdup(search->way == BY_GROUP_NAME ? search->wanted : search->found.items[i].id);
        free(target->container);
        target->container = id;
        target->cgroup = xstrdup(search->found.items[i].folder);
    }
}

static int find_container(struct target *target, const struct cgroup_mounts *mounts,
                          struct error *err)
{
    /* Kubernetes reports ids as containerd://ID, and Docker names as /NAME. */
    const char *given = target->container, *scheme_end = strstr(given, "://");
    struct search search = {.wanted = scheme_end && scheme_end[3]
                                          ? scheme_end + 3
                                          : given + (*given == '/' && given[1])};
    for (size_t i = 0; i < mounts->count && !search.found.count; i++) {
        containers_add(&search.all, mounts->items[i].folder);
        for (enum way way = 0; way < WAY_COUNT && !search.found.count; way++) {
            search.way = way;
            search_one_way(&search, mounts->items[i].folder);
        }
    }
    int status = 0;
    if (!search.found.count)
        status = refuse_unknown(&search, err);
    else if (search.found.count > 1 && !is_one_pod(&search))
        status = refuse_ambiguous(&search, err);
    else
        take_found(target, &search);
    containers_free(&search.all);
    containers_free(&search.found);
    return status;
}

/* The folder itself, or else a path as /proc/PID/cgroup shows it. NULL if it is no cgroup. */
static char *find_folder(const char *given, const struct cgroup_mounts *mounts)
{
    for (size_t i = 0; i <= mounts->count; i++) {
        char *path =
            i ? xformat("%s/%s/.", mounts->items[i - 1].folder, given) : xformat("%s/.", given);
        char *folder = realpath(path, NULL);
        free(path);
        if (folder && cgroup_mount_of(mounts, folder))
            return folder;
        free(folder);
    }
    return NULL;
}

static int place_cgroup(struct target *target, const struct cgroup_mounts *mounts,
                        struct error *err)
{
    char *folder = find_folder(target->cgroup, mounts);
    if (!folder) {
        fail(err, ENOENT, "cannot record cgroup '%s': %s", target->cgroup,
             access(target->cgroup, F_OK) < 0 ? strerror(errno) : "it is not a cgroup's folder");
        error_fix(err, "give a folder below %s",
                  mounts->count ? mounts->items[0].folder : "a mounted cgroup file system");
        return -ENOENT;
    }
    free(target->cgroup);
    target->cgroup = folder;
    const struct cgroup_mount *mount = cgroup_mount_of(mounts, folder);
    const char *below = folder + strlen(mount->folder);
    target->cgroup_name = *below ? below + 1 : "/";
    target->cgroup_unified = mount->unified;
    target->cgroup_perf_event = mount->perf_event;
    return 0;
}

int group_resolve(struct target *target, struct error *err)
{
    struct cgroup_mounts mounts = {0};
    cgroup_mounts_read(&mounts);
    int status = target->container && !target->cgroup ? find_container(target, &mounts, err) : 0;
    if (status == 0 && target->cgroup)
        status = place_cgroup(target, &mounts, err);
    cgroup_mounts_free(&mounts);
    return status;
}

bool group_gone(const struct target *target)
{
    char id[CONTAINER_ID_SIZE];
    if (target->container || container_id_in(path_leaf(target->cgroup), id))
        return !cgroup_has_processes(target->cgroup);
    return access(target->cgroup, F_OK) < 0;
}
