#include "os/gate.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "os/identity.h"
#include "os/maps.h"
#include "os/procfs.h"
#include "os/root.h"

enum {
    LIST_LIMIT = 1000000,
    LINK_NAME_SIZE = 64,
};

struct gate {
    pid_t pid; /* 0 for a root folder alone */
    pid_t process;
    u64 start_ticks;
    int root;
    bool has_own_rights;
    pthread_mutex_t lock; /* of `user` */
    struct credentials user;
};

/* One call's stay on the other side. */
struct visit {
    struct identity own;
    struct credentials user;
    /* `user` if we could not become it, so that its rights are ours to check; otherwise NULL. */
    const struct credentials *checked;
};

static int failing(int result)
{
    if (result < 0)
        errno = -result;
    return result;
}

static int or_errno(int result)
{
    return result < 0 ? -errno : result;
}

static int closing(int fd, int result)
{
    if (fd >= 0)
        close(fd);
    return failing(result);
}

static bool is_alive(const struct gate *gate)
{
    struct proc_stat now;
    return gate->pid && proc_stat(gate->pid, &now) == 0 && now.start_ticks == gate->start_ticks;
}

static bool shares_user_namespace(pid_t pid)
{
    struct stat ours, its;
    if (stat("/proc/self/ns/user", &ours) < 0)
        return errno == ENOENT; /* a kernel without them */
    int fd = proc_open(pid, "ns/user", O_PATH);
    bool same = fd >= 0 && fstat(fd, &its) == 0 && its.st_ino == ours.st_ino;
    closing(fd, 0);
    return same;
}

/* Changes nothing if the process is gone. */
static bool learn_user(struct gate *gate)
{
    struct buf text = {0};
    struct credentials user = {0};
    struct proc_status status;
    bool known = proc_read(gate->pid, "status", &text) == 0 &&
                 proc_status_parse(buf_cstr(&text), &status) && status.state != 'X' &&
                 credentials_parse(buf_cstr(&text), shares_user_namespace(gate->pid), &user) &&
                 is_alive(gate);
    buf_free(&text);
    credentials_free(known ? &gate->user : &user);
    if (known) {
        gate->user = user;
        gate->process = status.process;
    }
    return known;
}

/* A process may give up root at any time. No later change counts, so none can add to its rights. */
static struct credentials current_user(struct gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    if (gate->pid && gate->user.uid == 0)
        learn_user(gate);
    struct credentials user = credentials_copy(&gate->user);
    pthread_mutex_unlock(&gate->lock);
    return user;
}

static struct gate *new_gate(struct gate fields)
{
    struct gate *gate = xmemdup(&fields, sizeof fields);
    pthread_mutex_init(&gate->lock, NULL);
    return gate;
}

struct gate *gate_open(pid_t pid)
{
    struct proc_stat stat;
    if (proc_stat(pid, &stat) < 0)
        return NULL;
    struct gate *gate = new_gate(
        (struct gate){.pid = pid, .start_ticks = stat.start_ticks, .root = proc_root(pid)});
    if (learn_user(gate))
        return gate;
    gate_close(gate);
    errno = ESRCH;
    return NULL;
}

struct gate *gate_open_root(const char *path, const struct stat *owner)
{
    struct gate fields = {.root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    if (fields.root < 0)
        return NULL;
    fields.has_own_rights = !owner;
    fields.user.uid = owner ? owner->st_uid : geteuid();
    fields.user.gid = owner ? owner->st_gid : getegid();
    return new_gate(fields);
}

struct gate *gate_in_root(struct gate *gate, const struct gate *other)
{
    if (!gate || !other) {
        errno = ESRCH;
        return NULL;
    }
    return new_gate((struct gate){
        .pid = gate->pid,
        .process = gate->process,
        .start_ticks = gate->start_ticks,
        .root = other->root < 0 ? other->root : or_errno(fcntl(other->root, F_DUPFD_CLOEXEC, 0)),
        .has_own_rights = gate->has_own_rights,
        .user = current_user(gate),
    });
}

void gate_close(struct gate *gate)
{
    if (!gate)
        return;
    closing(gate->root, 0);
    credentials_free(&gate->user);
    pthread_mutex_destroy(&gate->lock);
    free(gate);
}

int gate_root(const struct gate *gate)
{
    return failing(gate ? gate->root : -ESRCH);
}

uid_t gate_uid(struct gate *gate)
{
    if (!gate)
        return (uid_t)-1;
    struct credentials user = current_user(gate);
    credentials_free(&user);
    return user.uid;
}

/* Call leave whatever this returns. `fd` is what the call starts from. */
static int enter(struct gate *gate, int fd, enum identity_scope scope, struct visit *visit)
{
    *visit = (struct visit){0};
    if (!gate || fd < 0)
        return gate ? fd : -ESRCH;
    if (gate->has_own_rights)
        return 0;
    visit->user = current_user(gate);
    int status = identity_enter(&visit->user, scope, &visit->own);
    visit->checked = status < 0 ? &visit->user : NULL;
    return status;
}

static int enter_to_read(struct gate *gate, int fd, struct visit *visit)
{
    int status = enter(gate, fd, IDENTITY_FILES, visit);
    return visit->checked ? 0 : status;
}

static int leave(struct visit *visit, int result)
{
    identity_restore(&visit->own);
    credentials_free(&visit->user);
    return failing(result);
}

static int check_name(int folder, const char *name)
{
    bool plain = !strchr(name, '/') && strcmp(name, "..") != 0;
    return plain || folder < 0 ? folder : -EINVAL;
}

static int find_name(const struct visit *visit, int folder, const char *name)
{
    if (!mode_allows(folder, visit->checked, X_OK))
        return -EACCES;
    return or_errno(openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

int gate_resolve(struct gate *gate, const char *path)
{
    char *folder = path[0] != '/' && gate && is_alive(gate) ? proc_link(gate->pid, "cwd") : NULL;
    char *whole = xformat("%s/%s", folder ? folder : "", path);
    struct visit visit;
    int result = enter_to_read(gate, *path ? gate_root(gate) : -ENOENT, &visit);
    if (gate && result == 0)
        result = visit.checked ? root_walk(gate->root, whole, visit.checked)
                               : root_resolve(gate->root, whole);
    free(whole);
    free(folder);
    return leave(&visit, result);
}

int gate_reopen(struct gate *gate, int handle, int access, struct stat *info)
{
    struct visit visit;
    int result = access == O_RDONLY ? enter_to_read(gate, handle, &visit)
                                    : enter(gate, handle, IDENTITY_FILES, &visit);
    if (result == 0)
        result = mode_allows(handle, visit.checked, R_OK)
                     ? reopen_regular(handle, access & O_ACCMODE, info)
                     : -EACCES;
    return leave(&visit, result);
}

int gate_open_file(struct gate *gate, const char *path, struct stat *info)
{
    int handle = gate_resolve(gate, path);
    return closing(handle, gate_reopen(gate, handle, O_RDONLY, info));
}

int gate_read_file(struct gate *gate, const char *path, size_t limit, struct buf *out)
{
    int fd = gate_open_file(gate, path, NULL);
    return fd < 0 ? fd : closing(fd, read_fd(fd, limit, out));
}

int gate_open_once(pid_t pid, const char *path, struct stat *info)
{
    struct gate *gate = gate_open(pid);
    int fd = gate_open_file(gate, path, info);
    gate_close(gate);
    return failing(fd);
}

/* A link in /proc/PID. The process is checked afterwards, since its pid may have been reused. */
static int find_link(const struct gate *gate, const char *name)
{
    int handle = gate && gate->pid ? proc_open(gate->pid, name, O_PATH) : -ESRCH;
    return handle < 0 || is_alive(gate) ? handle : closing(handle, -ESRCH);
}

int gate_open_held(struct gate *gate, int number, struct stat *info)
{
    char name[LINK_NAME_SIZE];
    snprintf(name, sizeof name, "fd/%d", number);
    int handle = find_link(gate, name);
    return closing(handle, gate_reopen(gate, handle, O_RDONLY, info));
}

void gate_list_held(struct gate *gate, void (*take)(void *context, int number, const char *path),
                    void *context)
{
    int fd = gate && is_alive(gate) ? proc_open(gate->pid, "fd", O_RDONLY | O_DIRECTORY) : -ESRCH;
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries) {
        closing(fd, 0);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char path[PATH_MAX];
        u64 number;
        ssize_t size = readlinkat(fd, entry->d_name, path, sizeof path - 1);
        if (size < 0 || !parse_u64(entry->d_name, &number))
            continue;
        path[size] = '\0';
        take(context, (int)number, path);
    }
    closedir(entries);
}

static int open_loaded(struct gate *gate, const char *link, struct stat *info)
{
    int handle = find_link(gate, link);
    int fd = gate_reopen(gate, handle, O_RDONLY, info);
    if (fd == -EACCES && handle >= 0)
        fd = reopen_regular(handle, O_RDONLY, info);
    return closing(handle, fd);
}

int gate_open_program(struct gate *gate, struct stat *info)
{
    return open_loaded(gate, "exe", info);
}

int gate_open_mapping(struct gate *gate, u64 start, u64 end, struct stat *info)
{
    char name[LINK_NAME_SIZE];
    snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, start, end);
    return open_loaded(gate, name, info);
}

/* On overlayfs and btrfs a mapping shows another device than stat does, so map the file and see. */
static bool is_mapped_as(int fd, dev_t device, u64 inode)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    struct proc_maps maps = {0};
    proc_maps(getpid(), &maps);
    const struct proc_mapping *ours = proc_maps_find(&maps, (uintptr_t)page);
    bool same = ours && ours->inode == inode && makedev(ours->major, ours->minor) == device;
    proc_maps_free(&maps);
    munmap(page, 1);
    return same;
}

int gate_open_mapped(struct gate *gate, const char *path, dev_t device, u64 inode,
                     struct stat *info)
{
    int fd = gate_open_file(gate, path, info);
    if (fd != -EACCES || !inode || gate_root(gate) < 0)
        return failing(fd);
    int handle = root_resolve(gate->root, path);
    /* No other file is so much as opened. An overlay may put its own bits above the inode's. */
    struct stat file;
    bool may_be = handle >= 0 && fstat(handle, &file) == 0 && (u32)file.st_ino == (u32)inode;
    fd = closing(handle, may_be ? reopen_regular(handle, O_RDONLY, info) : -EACCES);
    return fd >= 0 && is_mapped_as(fd, device, inode) ? fd : closing(fd, -EACCES);
}

static int create(struct gate *gate, int folder, const char *name, int access, struct stat *info)
{
    struct visit visit;
    int fd = enter(gate, check_name(folder, name), IDENTITY_FILES, &visit);
    if (fd == 0)
        fd = or_errno(openat(folder, name, access | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (fd >= 0 && info && fstat(fd, info) < 0)
        fd = closing(fd, -errno);
    return leave(&visit, fd);
}

static int resolve_name(struct gate *gate, int folder, const char *name)
{
    struct visit visit;
    int status = enter_to_read(gate, check_name(folder, name), &visit);
    return leave(&visit, status < 0 ? status : find_name(&visit, folder, name));
}

int gate_open_at(struct gate *gate, int folder, const char *name, int access, struct stat *info)
{
    if (access & O_CREAT)
        return create(gate, folder, name, access & (O_ACCMODE | O_APPEND), info);
    int handle = resolve_name(gate, folder, name);
    return closing(handle, gate_reopen(gate, handle, access, info));
}

int gate_stat_at(struct gate *gate, int folder, const char *name, struct stat *info)
{
    int handle = resolve_name(gate, folder, name);
    return closing(handle, handle < 0 ? handle : info ? or_errno(fstat(handle, info)) : 0);
}

int gate_unlink(struct gate *gate, int folder, const char *name)
{
    struct visit visit;
    int status = enter(gate, check_name(folder, name), IDENTITY_FILES, &visit);
    return leave(&visit, status < 0 ? status : or_errno(unlinkat(folder, name, 0)));
}

int gate_rename(struct gate *gate, int folder, const char *name, const char *new_name)
{
    struct visit visit;
    int status =
        enter(gate, check_name(check_name(folder, name), new_name), IDENTITY_FILES, &visit);
    return leave(&visit, status < 0 ? status : or_errno(renameat(folder, name, folder, new_name)));
}

int gate_list(struct gate *gate, int folder, const char *prefix,
              bool (*take)(void *context, const char *name), void *context)
{
    struct visit visit;
    int fd = enter_to_read(gate, folder, &visit);
    if (fd == 0)
        fd = mode_allows(folder, visit.checked, R_OK)
                 ? or_errno(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC))
                 : -EACCES;
    if (leave(&visit, fd) < 0)
        return fd;
    DIR *entries = fdopendir(fd);
    if (!entries)
        return closing(fd, -errno);
    size_t count = 0;
    for (const struct dirent *entry; count++ < LIST_LIMIT && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        if (starts_with(name, prefix) && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            !take(context, name))
            break;
    }
    closedir(entries);
    return failing(count > LIST_LIMIT ? -E2BIG : 0);
}

int gate_punch(struct gate *gate, int handle, u64 size)
{
    struct visit visit;
    int fd = enter(gate, handle, IDENTITY_FILES, &visit);
    if (fd == 0)
        fd = reopen_regular(handle, O_WRONLY, NULL);
    int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    return leave(&visit, fd < 0 ? fd : closing(fd, or_errno(fallocate(fd, mode, 0, (off_t)size))));
}

static int connect_through(int handle, pid_t process)
{
    /* The socket's real path may be too long for an address, or lie in another namespace. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", handle);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    struct ucred listener;
    socklen_t size = sizeof listener;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &size) < 0)
        return closing(fd, -errno);
    return process && listener.pid == process ? fd : closing(fd, -ECONNREFUSED);
}

int gate_connect(struct gate *gate, int folder, const char *name)
{
    struct visit visit;
    int handle = enter(gate, check_name(folder, name), IDENTITY_EFFECTIVE, &visit);
    if (handle == 0)
        handle = find_name(&visit, folder, name);
    return leave(&visit,
                 handle < 0 ? handle : closing(handle, connect_through(handle, gate->process)));
}

int gate_signal(struct gate *gate, int signal)
{
    struct visit visit;
    int status = enter(gate, 0, IDENTITY_EFFECTIVE, &visit);
    if (status == 0)
        status = is_alive(gate) ? or_errno(kill(gate->process, signal)) : -ESRCH;
    return leave(&visit, status);
}
