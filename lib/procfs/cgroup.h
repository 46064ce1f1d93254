/* Control groups, v1 and v2, and the containers that they stand for.
 * Functions that return int give a negative errno on failure. */
#pragma once

#include "procfs/procfs.h"

enum {
    CONTAINER_ID_SIZE = 65
};

/* The innermost container that a cgroup path names, as Docker, containerd, CRI-O and Podman write
 * them. Also takes the whole text of /proc/PID/cgroup. */
bool container_id_in(const char *text, char id[CONTAINER_ID_SIZE]);
bool proc_container(pid_t pid, char id[CONTAINER_ID_SIZE]);

/* A mounted hierarchy. */
struct cgroup_mount {
    char *folder;
    bool unified;    /* v2 */
    bool perf_event; /* perf events can be confined to its groups */
};

/* Zero is empty. It owns the folders. */
struct cgroup_mounts {
    struct cgroup_mount *items; /* the one with `perf_event` first */
    size_t count;
    size_t capacity;
};

int cgroup_mounts_read(struct cgroup_mounts *mounts);
/* From the texts of /proc/self/mountinfo, which it changes, and /proc/self/cgroup. */
void cgroup_mounts_parse(struct cgroup_mounts *mounts, char *mountinfo, const char *own_cgroups);
/* The mount that holds `folder`, an absolute path with no links; NULL if none does. */
const struct cgroup_mount *cgroup_mount_of(const struct cgroup_mounts *mounts, const char *folder);
void cgroup_mounts_free(struct cgroup_mounts *mounts);

/* Calls `visit` for `folder` and for every group below it. */
void cgroup_each(const char *folder, void (*visit)(const char *folder, void *context),
                 void *context);
/* Appends the processes of a group and of those below it that our pid namespace can see. */
void cgroup_pids(const char *folder, struct pids *out);
