#include "symbols/store/prune.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/store/store.h"

typedef void visit_fn(void *context, int folder, const char *name);

static void each_name(int above, const char *path, visit_fn *visit, void *context)
{
    int fd = openat(above, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            visit(context, fd, entry->d_name);
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
}

static void each_inside(const char *store, const char *name, visit_fn *visit, void *context)
{
    char *path = xformat("%s/%s", store, name);
    each_name(AT_FDCWD, path, visit, context);
    free(path);
}

bool store_renew(const char *store, const struct build_id *id)
{
    char *path = store_path(store, id, STORE_ELF);
    *strrchr(path, '/') = '\0';
    bool is_there = utimensat(AT_FDCWD, path, NULL, 0) == 0 || errno != ENOENT;
    free(path);
    return is_there;
}

struct pruning {
    u64 renewed_before;
    bool (*is_needed)(void *context, const char *hex_id);
    void *context;
    const char *front; /* of the id */
};

static void remove_part(void *context, int folder, const char *name)
{
    (void)context;
    unlinkat(folder, name, 0);
}

/* A vdso is copied only once. */
static void prune_entry(void *context, int folder, const char *name)
{
    const struct pruning *pruning = context;
    char *id = xformat("%s%s", pruning->front, name);
    char *vdso = xformat("%s/vdso", name);
    struct stat entry;
    if (!pruning->is_needed(pruning->context, id) && faccessat(folder, vdso, F_OK, 0) < 0 &&
        fstatat(folder, name, &entry, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(entry.st_mode) &&
        ns_of(entry.st_mtim) < pruning->renewed_before) {
        each_name(folder, name, remove_part, NULL);
        unlinkat(folder, name, AT_REMOVEDIR);
    }
    free(vdso);
    free(id);
}

static void prune_group(void *context, int folder, const char *name)
{
    struct pruning *pruning = context;
    pruning->front = name;
    each_name(folder, name, prune_entry, pruning);
}

void store_prune(const char *store, u64 renewed_before,
                 bool (*is_needed)(void *context, const char *hex_id), void *context)
{
    each_inside(store, ".build-id", prune_group,
                &(struct pruning){renewed_before, is_needed, context, NULL});
}

static void add_size(void *context, int folder, const char *name)
{
    struct stat file;
    if (fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (S_ISDIR(file.st_mode))
        each_name(folder, name, add_size, context);
    else
        *(u64 *)context += file.st_size;
}

u64 store_size(const char *store)
{
    u64 size = 0;
    each_inside(store, ".build-id", add_size, &size);
    each_inside(store, "[kernel.kallsyms]", add_size, &size);
    return size;
}
