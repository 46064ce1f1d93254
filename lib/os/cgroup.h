/* Control groups, v1 and v2, and the containers that they stand for.
 * Functions that return int give a negative errno on failure. */
#pragma once

#include "os/procfs.h"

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
    char *root;      /* the group that `folder` shows */
    char *options;   /* v1 lists its controllers here */
    bool unified;    /* v2 */
    bool perf_event; /* perf events can be confined to its groups */
};

/* Zero is empty. It owns the strings. */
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

/* Where a process stands in the hierarchy of one controller: v1's if that has it, else v2's. */
struct cgroup_place {
    char *folder;        /* the caller frees it */
    size_t mount_length; /* of the part of `folder` that is the mount point */
    bool unified;
};

/* False if that group is not in sight. */
bool cgroup_place_of(pid_t pid, const char *controller, struct cgroup_place *place);
/* The same from the text of /proc/PID/cgroup, for a caller that asks often. */
bool cgroup_place_in(const struct cgroup_mounts *mounts, const char *groups, const char *controller,
                     struct cgroup_place *place);
/* Moves to the group above. False at the mount point. */
bool cgroup_place_up(struct cgroup_place *place);

/* The number after `key` in a group's file of "KEY NUMBER" lines, or for NULL its first number. */
bool cgroup_read_number(const char *folder, const char *file, const char *key, u64 *value);

/* The nanoseconds of CPU time that a group has used, and how many of them in the kernel. Under v1
 * the folder must be cpuacct's. */
bool cgroup_cpu_time(const char *folder, bool unified, u64 *all, u64 *system);

/* The group's own CPU quota, in cores. False, with `cores` unchanged, if it has none. */
bool cgroup_cpu_quota(const char *folder, bool unified, double *cores);

/* Calls `visit` for `folder` and for every group below it. */
void cgroup_each(const char *folder, void (*visit)(const char *folder, void *context),
                 void *context);
/* Appends the processes of a group and of those below it that our pid namespace can see. */
void cgroup_pids(const char *folder, struct pids *out);
/* The same, without those below. */
void cgroup_own_pids(const char *folder, struct pids *out);
bool cgroup_has_processes(const char *folder);
/* Whether `folder` is `group`, or lies below it. */
bool cgroup_is_inside(const char *folder, const char *group);
