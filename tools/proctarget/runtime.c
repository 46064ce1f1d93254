#include "runtime.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "procfs/maps.h"
#include "procfs/root.h"

/* A process that has used less than this is a shell, an init or a pause beside the real work. */
enum {
    IDLE_TICKS = 10
};

static bool is_runtime_file(const char *path)
{
    static const char *const programs[] = {"dotnet", "java", "node", "nodejs"};
    static const char *const libraries[] = {"libcoreclr.so", "libjvm.so", "libnode.so"};
    const char *leaf = path_leaf(path);
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (strcmp(leaf, programs[i]) == 0)
            return true;
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (starts_with(leaf, libraries[i]))
            return true;
    return false;
}

/* Go's linker puts a note of type 4, named "Go", in the first page. Closes `handle`. */
static bool is_go_program(int handle)
{
    static const char note[] = "\4\0\0\0Go\0";
    int fd = open_regular(handle, NULL);
    if (fd < 0)
        return false;
    char page[4096];
    ssize_t size = read(fd, page, sizeof page);
    close(fd);
    return size > 0 && memmem(page, (size_t)size, note, sizeof note);
}

static bool is_runtime_process(pid_t pid)
{
    struct proc_maps maps = {0};
    proc_maps(pid, &maps);
    bool found = false;
    for (size_t i = 0; i < maps.count && !found; i++)
        found = is_runtime_file(maps.items[i].path);
    proc_maps_free(&maps);
    return found || is_go_program(proc_open(pid, "exe", O_PATH));
}

bool proctarget_keep_frame_pointers(const struct pids *pids)
{
    bool found = false;
    for (size_t i = 0; i < pids->count; i++) {
        struct proc_stat stat;
        if (is_runtime_process(pids->items[i]))
            found = true;
        else if (proc_stat(pids->items[i], &stat) == 0 &&
                 (stat.cpu_ticks >= IDLE_TICKS || stat.state == 'R'))
            return false;
    }
    return found;
}

static char *find_command(const char *command)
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

bool proctarget_command_keeps_frame_pointers(const char *command)
{
    char *path = find_command(command);
    if (!path)
        return false;
    char *dotnet_settings = xformat("%s.runtimeconfig.json", path);
    bool keeps = is_runtime_file(path) || access(dotnet_settings, F_OK) == 0 ||
                 is_go_program(open(path, O_PATH | O_CLOEXEC));
    free(dotnet_settings);
    free(path);
    return keeps;
}
