#include "symbols/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/elf/write.h"

enum {
    PRIVATE_FOLDER = 0700
}; /* kallsyms gives away the kernel's addresses */

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *store_locate(const char *option)
{
    const char *folder = option ? option : variable("PERFPIPE_STORE");
    if (folder)
        return xstrdup(folder);
    if ((folder = variable("XDG_CACHE_HOME")))
        return xformat("%s/perfpipe/store", folder);
    if ((folder = variable("HOME")) && access(folder, W_OK) == 0)
        return xformat("%s/.cache/perfpipe/store", folder);

    /* Many containers have no writable home. In a shared folder, trust only what is our own. */
    folder = variable("TMPDIR");
    for (unsigned attempt = 0;; attempt++) {
        char *path =
            xformat("%s/perfpipe-store-%u.%u", folder ? folder : "/tmp", geteuid(), attempt);
        struct stat status;
        mkdir(path, PRIVATE_FOLDER);
        if (lstat(path, &status) < 0 || (S_ISDIR(status.st_mode) && status.st_uid == geteuid()))
            return path;
        free(path);
    }
}

int store_create(const char *store, struct error *err)
{
    char *inside = xformat("%s/.", store);
    int status = 0;
    if (make_dirs(store, PRIVATE_FOLDER) < 0 || access(inside, W_OK) < 0) {
        status = fail_errno(err, "cannot write to the symbol store '%s'", store);
        error_fix(err, "name a writable folder with --store or PERFPIPE_STORE");
    }
    free(inside);
    return status;
}

char *store_relative_path(const struct build_id *id, enum store_part part)
{
    static const char *const names[] = {
        [STORE_ELF] = "elf",
        [STORE_VDSO] = "vdso",
        [STORE_UNWIND] = "unwind",
        [STORE_DEBUG] = "debug",
    };
    char hex[BUILD_ID_HEX_SIZE] = "";
    build_id_hex(id, hex);
    if (part == STORE_KALLSYMS)
        return xformat("[kernel.kallsyms]/%s/kallsyms", hex);
    return xformat(".build-id/%.2s/%s/%s", hex, hex + 2, names[part]);
}

char *store_path(const char *store, const struct build_id *id, enum store_part part)
{
    char *relative = store_relative_path(id, part);
    char *path = xformat("%s/%s", store, relative);
    free(relative);
    return path;
}

static char *entry_folder(const char *store, const struct build_id *id, enum store_part part)
{
    char *path = store_path(store, id, part);
    *strrchr(path, '/') = '\0';
    return path;
}

/* A promise is a shared lock on the entry's folder, so it ends with its holder. */
static int lock_folder(const char *folder, int operation)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    while (flock(fd, operation) < 0 && errno == EINTR)
        continue;
    return fd;
}

int store_peek(const char *store, const struct build_id *id, enum store_part part)
{
    if (!id->size)
        return -ENOENT;
    char *path = store_path(store, id, part);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        fd = -errno;
    free(path);
    return fd;
}

int store_open(const char *store, const struct build_id *id, enum store_part part)
{
    if (id->size && (int)part < STORE_NAMING_PARTS) {
        char *folder = entry_folder(store, id, part);
        int lock = lock_folder(folder, LOCK_EX);
        free(folder);
        if (lock >= 0)
            close(lock);
    }
    return store_peek(store, id, part);
}

bool store_has(const char *store, const struct build_id *id, enum store_part part)
{
    char *path = store_path(store, id, part);
    bool found = id->size && access(path, R_OK) == 0;
    free(path);
    return found;
}

int store_promise(const char *store, const struct build_id *id, enum store_part part)
{
    char *folder = entry_folder(store, id, part);
    int status = make_dirs(folder, PRIVATE_FOLDER);
    if (status == 0)
        status = lock_folder(folder, LOCK_SH);
    free(folder);
    return status;
}

int store_begin(const char *store, const struct build_id *id, enum store_part part,
                struct atomic_file *file, struct error *err)
{
    char *folder = entry_folder(store, id, part);
    char *path = store_path(store, id, part);
    int status = make_dirs(folder, PRIVATE_FOLDER) < 0
                     ? fail_errno(err, "cannot create '%s'", folder)
                     : atomic_open(file, path, 0600, err);
    free(folder);
    free(path);
    return status;
}

int store_end(struct atomic_file *file, int status, struct error *err)
{
    if (status >= 0)
        return atomic_commit(file, err);
    fail(err, -status, "cannot write '%s': %s", file->path, strerror(-status));
    atomic_abandon(file);
    return status;
}

bool store_is_jit_path(const char *path)
{
    return starts_with(path, "/jit/") && ends_with(path, ".jit");
}

int store_add_jit(const char *store, const struct build_id *id, const struct symtab *table,
                  struct error *err)
{
    struct atomic_file file = {.fd = -1};
    int status = store_begin(store, id, STORE_ELF, &file, err);
    return status < 0 ? status : store_end(&file, elf_write_jit(file.fd, id, table), err);
}
