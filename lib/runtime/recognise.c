/* Which runtime a file, a process or a command is. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/map.h"
#include "base/text.h"
#include "os/maps.h"
#include "os/procfs.h"
#include "runtime/binary.h"
#include "runtime/runtime.h"

enum {
    REMEMBERED_FILES_MAX = 4096,
};

static bool is_binary_of(const struct runtime *runtime, const struct binary *binary)
{
    for (const char *const *name = runtime->exports; name && *name; name++)
        if (binary_export(binary, *name, NULL, NULL))
            return true;
    return runtime->is_binary && runtime->is_binary(binary);
}

static const struct runtime *runtime_inside(const struct binary *binary)
{
    RUNTIME_EACH(runtime)
    {
        if (is_binary_of(runtime, binary))
            return runtime;
    }
    return NULL;
}

const struct runtime *runtime_of_binary(int fd)
{
    struct binary binary;
    return binary_open(&binary, fd) ? runtime_inside(&binary) : NULL;
}

const struct runtime *runtime_of_file(const char *path)
{
    RUNTIME_EACH(runtime)
    {
        if (runtime->is_file && runtime->is_file(path))
            return runtime;
    }
    return NULL;
}

enum file_role runtime_file_role(const char *path, const struct runtime **owner)
{
    RUNTIME_EACH(runtime)
    {
        enum file_role role = runtime->role_of_file ? runtime->role_of_file(path) : FILE_FOREIGN;
        if (role && owner)
            *owner = runtime;
        if (role)
            return role;
    }
    return FILE_FOREIGN;
}

static const struct runtime *look_inside(pid_t pid, const struct proc_mapping *mapping, bool *sure)
{
    struct binary binary;
    struct gate *gate = gate_open(pid);
    int fd = binary_open_mapped(gate, pid, mapping, NULL);
    gate_close(gate);
    *sure = fd >= 0;
    const struct runtime *runtime = fd >= 0 && binary_open(&binary, fd)
                                        ? runtime_inside(&binary)
                                        : runtime_of_file(mapping->path);
    if (fd >= 0)
        close(fd);
    return runtime;
}

static const struct runtime *runtime_of_mapping(pid_t pid, const struct proc_mapping *mapping)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static struct map known;
    u64 seed = mapping->inode ^ (u64)mapping->major << 52 ^ (u64)mapping->minor << 32;
    u64 key = XXH3_64bits_withSeed(mapping->path, strlen(mapping->path), seed);

    pthread_mutex_lock(&mutex);
    const struct map_slot *slot = map_find(&known, key);
    const struct runtime *runtime = slot ? runtime_numbered(slot->number) : NULL;
    pthread_mutex_unlock(&mutex);
    if (slot)
        return runtime;

    bool sure;
    runtime = look_inside(pid, mapping, &sure);
    pthread_mutex_lock(&mutex);
    if (known.count == REMEMBERED_FILES_MAX)
        map_free(&known);
    if (sure)
        map_put(&known, key)->number = runtime_number(runtime);
    pthread_mutex_unlock(&mutex);
    return runtime;
}

const struct runtime *runtime_of_maps(pid_t pid, const struct proc_maps *maps, const char **path)
{
    const struct runtime *found = NULL;
    const char *last = "";
    for (size_t i = 0; i < maps->count; i++) {
        const struct proc_mapping *mapping = &maps->items[i];
        if (!(mapping->prot & PROT_EXEC) || mapping->path[0] != '/' ||
            strcmp(mapping->path, last) == 0)
            continue;
        last = mapping->path;
        const struct runtime *runtime = runtime_of_mapping(pid, mapping);
        bool is_better = runtime_foremost(found, runtime) != found;
        /* Memory that gives a runtime away is not its binary. */
        if (path && (is_better || (runtime && runtime == found && starts_with(*path, "/memfd:"))))
            *path = mapping->path;
        found = is_better ? runtime : found;
    }
    return found;
}

const struct runtime *runtime_of_process(pid_t pid)
{
    struct proc_maps maps = {0};
    proc_maps(pid, &maps);
    const struct runtime *runtime = runtime_of_maps(pid, &maps, NULL);
    proc_maps_free(&maps);
    return runtime;
}

char *runtime_find_command(const char *command)
{
    if (strchr(command, '/'))
        return realpath(command, NULL);
    const char *search = getenv("PATH");
    char *folders = xstrdup(search ? search : "/usr/bin:/bin"), *found = NULL;
    for (char *rest = folders, *folder; !found && (folder = strsep(&rest, ":"));) {
        char *path = xformat("%s/%s", *folder ? folder : ".", command);
        if (access(path, X_OK) == 0)
            found = realpath(path, NULL);
        free(path);
    }
    free(folders);
    return found;
}

const struct runtime *runtime_of_command(const char *command)
{
    char *path = runtime_find_command(command);
    if (!path)
        return NULL;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    const struct runtime *found = fd < 0 ? NULL : runtime_of_binary(fd);
    if (fd >= 0)
        close(fd);
    RUNTIME_EACH(runtime)
    {
        if (!found && runtime->is_launcher && runtime->is_launcher(path))
            found = runtime;
    }
    free(path);
    return found;
}
