#include "os/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "os/identity.h"
#include "os/procfs.h"

enum {
    LINK_LIMIT = 40, /* the kernel's own */
    DEPTH_LIMIT = 128,
};

/* The folders from the root down. ".." pops one and never asks the file system, so that a folder
 * moved under our feet cannot lead out. */
struct walk {
    int folders[DEPTH_LIMIT];
    size_t depth;
    const struct credentials *user;
    int links;
    char *path;
    char *rest; /* the part of `path` still to walk; NULL at its end */
};

static int closing(int fd, int result)
{
    close(fd);
    if (result < 0)
        errno = -result;
    return result;
}

int proc_root(pid_t pid)
{
    int fd = proc_open(pid, "root", O_PATH | O_DIRECTORY);
    if (fd >= 0)
        return fd;
    /* A main thread that has exited has no root, but the threads that outlive it do. */
    struct pids threads = {0};
    proc_threads(pid, &threads);
    int other = -1;
    if (threads.count > 1)
        other = proc_open(threads.items[1], "root", O_PATH | O_DIRECTORY);
    pids_free(&threads);
    errno = -fd;
    return other >= 0 ? other : fd;
}

bool mode_allows(int fd, const struct credentials *user, int access)
{
    if (!user || user->capabilities & (1ULL << CAP_DAC_OVERRIDE | 1ULL << CAP_DAC_READ_SEARCH))
        return true;
    struct stat info;
    if (fstat(fd, &info) < 0)
        return false;
    if (info.st_uid == user->uid)
        return info.st_mode >> 6 & access;
    bool member = info.st_gid == user->gid;
    for (size_t i = 0; i < user->group_count; i++)
        member |= info.st_gid == user->groups[i];
    return info.st_mode >> (member ? 3 : 0) & access;
}

static void climb_to(struct walk *walk, size_t depth)
{
    while (walk->depth > depth)
        close(walk->folders[walk->depth--]);
}

static int follow_link(struct walk *walk, int link)
{
    char target[PATH_MAX];
    ssize_t size = readlinkat(link, "", target, sizeof target);
    if (size <= 0)
        return size < 0 ? -errno : -ENOENT;
    if (++walk->links > LINK_LIMIT)
        return -ELOOP;
    if (target[0] == '/')
        climb_to(walk, 0);
    char *path = walk->rest ? xformat("%.*s/%s", (int)size, target, walk->rest)
                            : xstrndup(target, (size_t)size);
    free(walk->path);
    walk->path = walk->rest = path;
    return 0;
}

static int walk_step(struct walk *walk)
{
    const char *name = strsep(&walk->rest, "/");
    if (!*name || strcmp(name, ".") == 0)
        return 0;
    if (strcmp(name, "..") == 0) {
        climb_to(walk, walk->depth ? walk->depth - 1 : 0);
        return 0;
    }
    if (!mode_allows(walk->folders[walk->depth], walk->user, X_OK))
        return -EACCES;
    int fd = openat(walk->folders[walk->depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    struct stat info;
    if (fstat(fd, &info) < 0)
        return closing(fd, -errno);
    if (S_ISLNK(info.st_mode))
        return closing(fd, follow_link(walk, fd));
    if (walk->rest && !S_ISDIR(info.st_mode))
        return closing(fd, -ENOTDIR);
    if (walk->depth + 1 == DEPTH_LIMIT)
        return closing(fd, -ENAMETOOLONG);
    walk->folders[++walk->depth] = fd;
    return 0;
}

int root_walk(int root, const char *path, const struct credentials *user)
{
    struct walk walk = {.folders = {root}, .user = user, .path = xstrdup(path)};
    walk.rest = walk.path;
    int result = *path ? 0 : -ENOENT;
    while (walk.rest && result == 0)
        result = walk_step(&walk);
    if (result == 0 && (result = fcntl(walk.folders[walk.depth], F_DUPFD_CLOEXEC, 0)) < 0)
        result = -errno;
    climb_to(&walk, 0);
    free(walk.path);
    if (result < 0)
        errno = -result;
    return result;
}

int root_resolve(int root, const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    if (fd >= 0)
        return fd;
    /* EAGAIN: a rename or a mount elsewhere raced with the lookup. */
    if (errno == ENOSYS || errno == EPERM || errno == EAGAIN)
        return root_walk(root, path, NULL);
    return -errno;
}

static bool is_kernel_interface(int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return false;
    return system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
           system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC;
}

int reopen_regular(int handle, int access, struct stat *info)
{
    struct stat own_info;
    if (!info)
        info = &own_info;
    if (fstat(handle, info) < 0)
        return -errno;
    if (!S_ISREG(info->st_mode) || is_kernel_interface(handle))
        return -EINVAL;
    /* Through the descriptor, so that it is the file that was checked. O_NONBLOCK keeps a lease
     * from holding us. */
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    int fd = open(path, access | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}
