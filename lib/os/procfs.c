#include "os/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "os/identity.h"

enum {
    FILE_LIMIT = 256 << 20, /* the maps of a process with a million mappings fit */
    PATH_SIZE = 320,
    DEPTH_MAX = 4096,
};

/* The kernel gives its first namespaces fixed inode numbers. */
#define FIRST_USER_NAMESPACE 0xEFFFFFFDU
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

typedef int access_fn(const char *path, void *argument);

static int failure(pid_t pid, int code)
{
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    errno = code == ENOENT && access(folder, F_OK) < 0 ? ESRCH : code;
    return -errno;
}

static int with_access(pid_t pid, const char *name, access_fn *attempt, void *argument)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int result = attempt(path, argument);
    struct identity own;
    if ((result == -EACCES || result == -EPERM) && strcmp(name, "status") != 0 &&
        identity_assume(pid, IDENTITY_FILES, &own) > 0) {
        result = attempt(path, argument);
        identity_restore(&own);
    }
    return result < 0 ? failure(pid, -result) : result;
}

static int attempt_open(const char *path, void *flags)
{
    int fd = open(path, *(int *)flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static int attempt_read(const char *path, void *out)
{
    ((struct buf *)out)->size = 0;
    return read_file(path, FILE_LIMIT, out);
}

static int attempt_link(const char *path, void *target)
{
    ssize_t size = readlink(path, target, PATH_MAX);
    return size < 0 ? -errno : (int)size;
}

int proc_open(pid_t pid, const char *name, int flags)
{
    return with_access(pid, name, attempt_open, &flags);
}

int proc_read(pid_t pid, const char *name, struct buf *out)
{
    return with_access(pid, name, attempt_read, out);
}

char *proc_link(pid_t pid, const char *name)
{
    char target[PATH_MAX];
    int size = with_access(pid, name, attempt_link, target);
    return size < 0 ? NULL : xstrndup(target, (size_t)size);
}

int proc_comm(pid_t pid, char comm[PROC_COMM_SIZE])
{
    struct buf text = {0};
    int status = proc_read(pid, "comm", &text);
    int length = status == 0 && text.size ? (int)text.size - 1 : 0;
    snprintf(comm, PROC_COMM_SIZE, "%.*s", length, buf_cstr(&text));
    buf_free(&text);
    return status;
}

bool proc_stat_alive(const struct proc_stat *stat)
{
    return (stat->state != 'Z' && stat->state != 'X') || stat->threads > 1;
}

bool proc_alive(pid_t pid)
{
    struct proc_stat stat;
    return proc_stat(pid, &stat) == 0 && proc_stat_alive(&stat);
}

pid_t proc_nearest_in(const struct pids *pids, pid_t pid)
{
    struct proc_stat stat;
    for (int depth = 0; depth < DEPTH_MAX && pid > 0; depth++, pid = stat.parent) {
        if (pids_has(pids, pid))
            return pid;
        if (proc_stat(pid, &stat) < 0)
            break;
    }
    return 0;
}

static int add_numbered(const char *path, void *out)
{
    DIR *folder = opendir(path);
    if (!folder)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        u64 number;
        if (parse_u64(entry->d_name, &number))
            pids_add(out, (pid_t)number);
    }
    closedir(folder);
    return 0;
}

int proc_all(struct pids *out)
{
    return add_numbered("/proc", out);
}

int proc_threads(pid_t pid, struct pids *out)
{
    return with_access(pid, "task", add_numbered, out);
}

size_t proc_count_descriptors(pid_t pid, const char *link)
{
    char path[PATH_SIZE], found[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    size_t count = 0, length = strlen(link);
    if (!folder)
        return 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += readlinkat(dirfd(folder), entry->d_name, found, sizeof found) == (ssize_t)length &&
                 memcmp(found, link, length) == 0;
    closedir(folder);
    return count;
}

static bool in_later_namespace(const char *path, ino_t first)
{
    struct stat namespace;
    return stat(path, &namespace) == 0 && namespace.st_ino != first;
}

bool proc_in_pid_namespace(void)
{
    return in_later_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE);
}

bool proc_in_user_namespace(void)
{
    return in_later_namespace("/proc/self/ns/user", FIRST_USER_NAMESPACE);
}
