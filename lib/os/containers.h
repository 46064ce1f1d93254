/* The containers of a machine, and the names that people know them by.
 *
 * A container is a cgroup that is named after an id of 64 digits, or one whose processes all live
 * in a pid namespace of their own, as runc, ctr and LXC make them. Names come from the files that
 * the engines and the kubelet keep: no daemon is asked. */
#pragma once

#include "os/cgroup.h"

enum {
    CONTAINER_SHORT_ID = 12
};

struct container {
    char id[CONTAINER_ID_SIZE]; /* the 64 digits, or else its group's own name */
    char *folder;               /* of its cgroup */
};

/* Zero is empty. It owns the folders. */
struct containers {
    struct container *items;
    size_t count;
    size_t capacity;
};

/* Replaces `out` with those that have a process in sight: at or below `folder`, or for NULL
 * anywhere. */
void containers_list(struct containers *out, const char *folder);
/* Appends those that are not yet listed, for a caller that searches several hierarchies. */
void containers_add(struct containers *out, const char *folder);
void containers_free(struct containers *containers);
/* The id of the container that holds the process. */
bool container_of(pid_t pid, char id[CONTAINER_ID_SIZE]);
bool container_id_is_digits(const char *id);

/* The caller frees each name. */

/* As its engine has it: NAME, or NAMESPACE/POD/NAME under Kubernetes. NULL if none is found. */
char *container_given_name(const char *id);
/* That; or else its host name, if it was given one; or else its first program's. NULL while its
 * runtime is still setting it up: ask again later. */
char *container_name(const struct container *container);
/* The same, from one of its processes. */
char *container_name_of(const char *id, pid_t member);
/* "NAME (SHORT_ID)", as we show a container everywhere. `name` may be NULL. */
char *container_label(const char *id, const char *name);
/* Whether `wanted` is the name, or whole parts of it such as POD/NAME. */
bool container_name_matches(const char *name, const char *wanted);
