#include "target/group.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/text.h"
#include "procfs/cgroup.h"

enum {
    SHORT_ID = 12,
    MOST_LISTED = 8,
};

struct search {
    const char *wanted;
    bool by_name;
    struct intern ids; /* of the containers that match */
    char *folder;      /* of the first */
};

static bool has_processes(const char *folder)
{
    struct pids pids = {0};
    cgroup_pids(folder, &pids);
    bool found = pids.count > 0;
    pids_free(&pids);
    return found;
}

/* A group comes before those below it, so the first to carry an id is the container's own. */
static void consider(const char *folder, void *context)
{
    struct search *search = context;
    char id[CONTAINER_ID_SIZE];
    bool matches = search->by_name
                       ? strcmp(path_leaf(folder), search->wanted) == 0
                       : container_id_in(path_leaf(folder), id) && starts_with(id, search->wanted);
    if (!matches || !has_processes(folder))
        return;
    intern_string(&search->ids, search->by_name ? folder : id);
    if (!search->folder)
        search->folder = xstrdup(folder);
}

static void search_mounts(struct search *search, const struct cgroup_mounts *mounts)
{
    for (size_t i = 0; i < mounts->count && !search->folder; i++)
        cgroup_each(mounts->items[i].folder, consider, search);
}

static int refuse_ambiguous(const struct search *search, struct error *err)
{
    struct buf list = {0};
    for (u32 i = 0; i < search->ids.count && i < MOST_LISTED; i++) {
        int shown = search->by_name ? 200 : (int)strlen(search->wanted) + SHORT_ID;
        buf_printf(&list, "%s%.*s", i ? ", " : "", shown, intern_get(&search->ids, i));
    }
    fail(err, EINVAL, "container '%s' is ambiguous: it matches %u containers: %s", search->wanted,
         search->ids.count, buf_cstr(&list));
    error_fix(err, search->by_name ? "give one of those to --cgroup" : "give more of its id");
    buf_free(&list);
    return -EINVAL;
}

static int find_container(struct target *target, const struct cgroup_mounts *mounts,
                          struct error *err)
{
    /* Kubernetes reports ids as containerd://ID. */
    const char *scheme_end = strstr(target->container, "://");
    struct search search = {.wanted =
                                scheme_end && scheme_end[3] ? scheme_end + 3 : target->container};
    search_mounts(&search, mounts);
    /* runc and ctr take any word as an id, and name the group after it. */
    search.by_name = !search.folder;
    search_mounts(&search, mounts);
    int status = 0;
    if (search.ids.count > 1) {
        status = refuse_ambiguous(&search, err);
    } else if (!search.folder) {
        status =
            fail(err, ENOENT, "cannot find container '%s': no running container has such an id",
                 search.wanted);
        error_fix(err, "run this on the container's host, with the id (not the name) that docker "
                       "ps, podman ps or crictl ps shows");
    } else if (!search.by_name) {
        free(target->container);
        target->container = xstrdup(intern_get(&search.ids, 0));
    }
    target->cgroup = search.folder;
    intern_free(&search.ids);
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
    int status = target->container ? find_container(target, &mounts, err) : 0;
    if (status == 0 && target->cgroup)
        status = place_cgroup(target, &mounts, err);
    cgroup_mounts_free(&mounts);
    return status;
}

bool group_gone(const struct target *target)
{
    char id[CONTAINER_ID_SIZE];
    if (target->container || container_id_in(path_leaf(target->cgroup), id))
        return !has_processes(target->cgroup);
    return access(target->cgroup, F_OK) < 0;
}
