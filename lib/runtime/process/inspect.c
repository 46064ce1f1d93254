#include "runtime/process/inspect.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/text.h"
#include "runtime/jitlog/jitlog.h"
#include "runtime/launch/settings.h"

enum {
    FLAGS_FIELD = 7, /* of /proc/PID/stat, counted from after the name */
    FORKED_WITHOUT_EXEC = 0x40,
    REMEMBERED_TEXTS = 16,
};

bool jit_command_has(struct inspection *inspection, const char *part)
{
    WORDS_EACH(word, &inspection->command)
    {
        if (strstr(word, part))
            return true;
    }
    return false;
}

bool jit_binary_text(const struct jit_process *process, const struct inspection *inspection,
                     const char *text, char found[BINARY_TEXT_SIZE])
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        u64 key;
        char text[BINARY_TEXT_SIZE];
    } remembered[REMEMBERED_TEXTS];
    struct stat file;
    int fd = binary_open_mapped(process->gate, process->pid, inspection->binary, &file);
    if (fd < 0)
        return false;
    u64 identity[] = {file.st_dev, file.st_ino, file.st_size, ns_of(file.st_ctim)};
    u64 key = XXH3_64bits_withSeed(text, strlen(text), XXH3_64bits(identity, sizeof identity));
    pthread_mutex_lock(&mutex);
    size_t at = key % REMEMBERED_TEXTS;
    if (remembered[at].key != key)
        binary_find_text(fd, text, remembered[at].text);
    remembered[at].key = key;
    memcpy(found, remembered[at].text, BINARY_TEXT_SIZE);
    pthread_mutex_unlock(&mutex);
    close(fd);
    return *found;
}

static void inspect_settings(struct jit_process *process, struct inspection *inspection)
{
    const struct runtime *runtime = process->runtime;
    proc_read(process->pid, "environ", &inspection->environment);
    proc_read(process->pid, "cmdline", &inspection->command);
    process->obstacle = runtime->waker ? OBSTACLE_NONE : OBSTACLE_NO_SWITCH;
    process->logs_by_launch = launch_list_has(
        environment_get(&inspection->environment, LAUNCH_LOGS_VARIABLE), runtime->name);
    if (runtime->inspect)
        runtime->inspect(process, inspection);
    buf_free(&inspection->environment);
    buf_free(&inspection->command);
}

static bool cannot_write_logs(const struct jit_process *process)
{
    int folder = gate_resolve(process->gate, process->log_folder);
    if (folder < 0)
        return folder == -ENOENT;
    struct statvfs disk;
    bool read_only = fstatvfs(folder, &disk) == 0 && disk.f_flag & ST_RDONLY;
    close(folder);
    return read_only;
}

static void inspect_mappings(struct jit_process *process, const struct proc_maps *maps)
{
    struct inspection inspection = {.maps = maps};
    const char *path;
    const struct runtime *runtime = runtime_of_maps(process->pid, maps, &path);
    for (size_t i = 0; i < maps->count; i++) {
        if (runtime && maps->items[i].path == path)
            inspection.binary = &maps->items[i];
        if (!process->dump_path && jitlog_is_dump_path(maps->items[i].path, NULL))
            process->dump_path = xstrdup(maps->items[i].path);
    }
    /* One that compiles ahead of time has no code to list. */
    if (!runtime || !runtime->names_fix)
        return;
    process->runtime = runtime;
    inspect_settings(process, &inspection);
    if (cannot_write_logs(process))
        process->obstacle = OBSTACLE_READ_ONLY;
}

int jit_inspect(pid_t pid, struct jit_process *process)
{
    *process = (struct jit_process){.pid = pid, .log_folder = xstrdup("/tmp")};
    struct proc_maps maps = {0};
    int status = proc_status(pid, &process->status);
    if (status == 0)
        status = proc_stat(pid, &process->stat);
    if (status == 0 && !(process->gate = gate_open(pid)))
        status = -ESRCH;
    if (status == 0)
        status = proc_maps(pid, &maps);
    if (status == 0)
        inspect_mappings(process, &maps);
    proc_maps_free(&maps);
    return status;
}

void jit_process_free(struct jit_process *process)
{
    gate_close(process->gate);
    free(process->log_folder);
    free(process->work_folder);
    free(process->dump_path);
    *process = (struct jit_process){0};
}

bool jit_is_alive(const struct jit_process *process)
{
    struct proc_stat now;
    return proc_stat(process->pid, &now) == 0 && proc_stat_alive(&now) &&
           now.start_ticks == process->stat.start_ticks;
}

bool jit_has_thread(pid_t pid, const char *name)
{
    struct pids threads = {0};
    proc_threads(pid, &threads);
    bool found = false;
    for (size_t i = 0; i < threads.count && !found; i++) {
        struct proc_stat stat;
        found = proc_thread_stat(pid, threads.items[i], &stat) == 0 && strcmp(stat.comm, name) == 0;
    }
    pids_free(&threads);
    return found;
}

bool jit_is_forked_copy(const struct jit_process *process)
{
    struct buf text = {0};
    proc_read(process->pid, "stat", &text);
    const char *field = strrchr(buf_cstr(&text), ')');
    for (int i = 0; field && i < FLAGS_FIELD; i++)
        field = strchr(field + 1, ' ');
    bool forked = field && strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC;
    buf_free(&text);
    /* An orphan has another parent now. */
    char *own = forked ? proc_link(process->pid, "exe") : NULL;
    char *parents = own ? proc_link(process->stat.parent, "exe") : NULL;
    bool same = parents && strcmp(own, parents) == 0;
    free(own);
    free(parents);
    return same;
}
