#include "jitproc/logs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "procfs/identity.h"
#include "procfs/root.h"

enum {
    EMPTY_V8_LOG_MAX = 4096 /* a longer one holds something that the user asked for */
};

char *jit_log_name(const struct jit_process *process, enum jit_log_kind kind,
                   char name[JIT_LOG_NAME_SIZE])
{
    snprintf(name, JIT_LOG_NAME_SIZE, kind == JIT_LOG_MAP ? "perf-%d.map" : "jit-%d.dump",
             process->status.inner_pid);
    return name;
}

static int open_plain(int folder, const char *name)
{
    int handle = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return open_regular(handle < 0 ? -errno : handle, NULL);
}

int jit_open_log(const struct jit_process *process, int folder, const char *name)
{
    int fd = open_plain(folder, name);
    struct identity own;
    if (fd == -EACCES && identity_assume(process->pid, IDENTITY_FILES, &own) > 0) {
        fd = open_plain(folder, name);
        identity_restore(&own);
    }
    return fd;
}

void jit_unlink(const struct jit_process *process, int folder, const char *name)
{
    /* Without CAP_FOWNER, root cannot remove another user's file from /tmp. */
    struct identity own;
    if (unlinkat(folder, name, 0) < 0 && (errno == EPERM || errno == EACCES) &&
        identity_assume(process->pid, IDENTITY_FILES, &own) > 0) {
        unlinkat(folder, name, 0);
        identity_restore(&own);
    }
}

/* With its perf map on, V8 also begins a general log in its working folder, for each isolate. */
static void remove_isolate_logs(const struct jit_process *process)
{
    DIR *folder = process->status.nspid_count > 1 ? NULL : opendir(process->work_folder);
    if (!folder)
        return;
    char ending[JIT_LOG_NAME_SIZE];
    snprintf(ending, sizeof ending, "-%d-v8.log", process->status.inner_pid);
    for (const struct dirent *file; (file = readdir(folder));) {
        struct stat log;
        if (starts_with(file->d_name, "isolate-0x") && ends_with(file->d_name, ending) &&
            fstatat(dirfd(folder), file->d_name, &log, 0) == 0 && log.st_size < EMPTY_V8_LOG_MAX)
            unlinkat(dirfd(folder), file->d_name, 0);
    }
    closedir(folder);
}

void jit_remove_logs(const struct jit_process *process, int folder)
{
    int fallback = folder < 0 ? open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    char name[JIT_LOG_NAME_SIZE];
    for (enum jit_log_kind kind = 0; kind < JIT_LOG_KINDS; kind++)
        jit_unlink(process, folder < 0 ? fallback : folder, jit_log_name(process, kind, name));
    if (fallback >= 0)
        close(fallback);
    if (process->work_folder)
        remove_isolate_logs(process);
}

static bool is_log(const struct jit_process *process, enum jit_log_kind kind, const char *path)
{
    char name[JIT_LOG_NAME_SIZE];
    const char *leaf = path_leaf(path);
    size_t length = strlen(jit_log_name(process, kind, name));
    return strncmp(leaf, name, length) == 0 &&
           (!leaf[length] || strcmp(leaf + length, " (deleted)") == 0);
}

void jit_each_open_log(const struct jit_process *process,
                       void (*take)(void *context, int fd, const char *path), void *context)
{
    int listing = proc_open(process->pid, "fd", O_RDONLY | O_DIRECTORY);
    DIR *files = listing < 0 ? NULL : fdopendir(listing);
    if (!files)
        return;
    for (const struct dirent *file; (file = readdir(files));) {
        char link[sizeof file->d_name + 8];
        snprintf(link, sizeof link, "fd/%s", file->d_name);
        char *path = file->d_name[0] == '.' ? NULL : proc_link(process->pid, link);
        if (path && (is_log(process, JIT_LOG_MAP, path) || is_log(process, JIT_LOG_DUMP, path))) {
            int fd = open_regular(proc_open(process->pid, link, O_PATH), NULL);
            if (fd >= 0)
                take(context, fd, path);
        }
        free(path);
    }
    closedir(files);
}

struct search {
    const struct jit_process *process;
    enum jit_log_kind kind;
    const struct stat *file; /* or NULL, for any of that kind */
    bool found;
};

static void compare(void *context, int fd, const char *path)
{
    struct search *search = context;
    struct stat held;
    if (!search->file)
        search->found |= is_log(search->process, search->kind, path);
    else if (fstat(fd, &held) == 0)
        search->found |= held.st_ino == search->file->st_ino && held.st_dev == search->file->st_dev;
    close(fd);
}

bool jit_is_writing(const struct jit_process *process, enum jit_log_kind kind)
{
    struct search search = {.process = process, .kind = kind};
    jit_each_open_log(process, compare, &search);
    return search.found;
}

bool jit_holds_file(const struct jit_process *process, const struct stat *file)
{
    struct search search = {.process = process, .file = file};
    jit_each_open_log(process, compare, &search);
    return search.found;
}
