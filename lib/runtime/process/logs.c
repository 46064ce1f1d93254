#include "runtime/process/logs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

const struct runtime_logs *jit_logs_of(const struct runtime *runtime)
{
    static const struct runtime_logs usual;
    return runtime && runtime->logs ? runtime->logs : &usual;
}

char *jit_log_name(const struct jit_process *process, enum jit_log_kind kind,
                   char name[JIT_LOG_NAME_SIZE])
{
    const char *prefix = kind == JIT_LOG_MAP    ? "perf-"
                         : kind == JIT_LOG_DUMP ? "jit-"
                                                : jit_logs_of(process->runtime)->companion_prefix;
    *name = '\0';
    if (prefix)
        snprintf(name, JIT_LOG_NAME_SIZE, "%s%d.%s", prefix, process->status.inner_pid,
                 kind == JIT_LOG_DUMP ? "dump" : "map");
    return name;
}

bool jit_stat_log(const struct jit_process *process, int folder, enum jit_log_kind kind,
                  struct stat *file)
{
    char name[JIT_LOG_NAME_SIZE];
    return *jit_log_name(process, kind, name) &&
           gate_stat_at(process->gate, folder, name, file) == 0 && S_ISREG(file->st_mode);
}

void jit_remove_logs(const struct jit_process *process, int folder)
{
    char name[JIT_LOG_NAME_SIZE];
    for (enum jit_log_kind kind = 0; kind < JIT_LOG_KINDS; kind++)
        if (*jit_log_name(process, kind, name))
            gate_unlink(process->gate, folder, name);
    if (jit_logs_of(process->runtime)->remove_rest)
        jit_logs_of(process->runtime)->remove_rest(process);
}

struct gate *jit_gate_of_leftover(const char *path)
{
    struct gate *own = gate_open_root("/", NULL);
    char *above = xstrndup(path, path_leaf(path) - path);
    int folder = gate_resolve(own, above);
    free(above);
    struct stat file;
    int status = gate_stat_at(own, folder, path_leaf(path), &file);
    if (folder >= 0)
        close(folder);
    gate_close(own);
    /* A hard link's owner need not be the one who put it there. */
    return status < 0 || file.st_nlink > 1 ? NULL : gate_open_root("/", &file);
}

void jit_remove_leftovers(const struct jit_process *process)
{
    struct jit_process as_owner = *process;
    as_owner.gate = NULL;
    for (enum jit_log_kind kind = 0; kind < JIT_LOG_COMPANION && !as_owner.gate; kind++) {
        char name[JIT_LOG_NAME_SIZE];
        char *path = xformat("/tmp/%s", jit_log_name(process, kind, name));
        as_owner.gate = jit_gate_of_leftover(path);
        free(path);
    }
    int folder = gate_resolve(as_owner.gate, "/tmp");
    if (folder >= 0) {
        jit_remove_logs(&as_owner, folder);
        close(folder);
    }
    gate_close(as_owner.gate);
}

static bool is_log(const struct jit_process *process, enum jit_log_kind kind, const char *path)
{
    char name[JIT_LOG_NAME_SIZE];
    const char *leaf = path_leaf(path);
    size_t length = strlen(jit_log_name(process, kind, name));
    return strncmp(leaf, name, length) == 0 &&
           (!leaf[length] || strcmp(leaf + length, " (deleted)") == 0);
}

struct held_files {
    const struct jit_process *process;
    void (*take)(void *context, int fd, const char *path);
    void *context;
};

static void take_if_log(void *context, int number, const char *path)
{
    const struct held_files *held = context;
    if (!is_log(held->process, JIT_LOG_MAP, path) && !is_log(held->process, JIT_LOG_DUMP, path))
        return;
    int fd = gate_open_held(held->process->gate, number, NULL);
    if (fd >= 0)
        held->take(held->context, fd, path);
}

void jit_each_open_log(const struct jit_process *process,
                       void (*take)(void *context, int fd, const char *path), void *context)
{
    struct held_files held = {process, take, context};
    gate_list_held(process->gate, take_if_log, &held);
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
    bool known = fstat(fd, &held) == 0;
    /* A runtime may never close a jitdump that was switched off and removed. */
    if (known && !search->file)
        search->found |= is_log(search->process, search->kind, path) &&
                         (search->kind != JIT_LOG_DUMP || held.st_nlink);
    else if (known)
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
