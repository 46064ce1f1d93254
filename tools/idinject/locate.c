#include "locate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"
#include "clock.h"
#include "procfs/identity.h"
#include "procfs/maps.h"
#include "procfs/procfs.h"
#include "procfs/root.h"

#define DELETED " (deleted)"
/* overlayfs keeps the number of a layer in the top bits of its inode numbers. */
#define INODE_MASK ((1ULL << 48) - 1)

/* One state of one file: any change makes it another. */
struct seen_file {
    bool read;
    bool kept;
    bool stacked;       /* on a file system whose device in stat is not the one in records */
    u32 generation;     /* 0 if unknown */
    struct build_id id; /* size 0 unless it is an ELF file */
};

/* How a candidate was come by. */
enum route {
    BY_PROCESS, /* through /proc/PID, so the process has it mapped or open */
    IN_ITS_ROOT,
    IN_OWN_ROOT,
    IN_OTHER_ROOT,
};

struct search {
    struct locator *locator;
    const struct wanted *wanted;
    char *path;
    pid_t pid;
    int root; /* the process's; negative if unknown */
    bool has_maps;
    struct proc_maps maps;
    bool changed; /* the very inode was found, with other contents */
    enum finding finding;
    u32 found; /* an index in the locator's files */
};

static void miss(struct search *search, enum finding why)
{
    search->finding = MAX(search->finding, why);
}

static bool miss_by_errno(struct search *search, int status)
{
    miss(search, status == -EACCES || status == -EPERM ? FILE_DENIED : FILE_GONE);
    return false;
}

/* The process's present mapping of the wanted file, or NULL. */
static const struct proc_mapping *present_mapping(struct search *search)
{
    const struct mmap_record *mmap = search->wanted->mmap;
    if (!search->has_maps && search->pid)
        proc_maps(search->pid, &search->maps);
    search->has_maps = true;
    size_t length = strlen(search->path);
    for (size_t i = 0; i < search->maps.count; i++) {
        const struct proc_mapping *mapping = &search->maps.items[i];
        if (mmap->inode && mapping->inode == mmap->inode && mapping->major == mmap->major &&
            mapping->minor == mmap->minor)
            return mapping;
        if (mapping->start - mapping->offset == mmap->start - mmap->pgoff &&
            strncmp(mapping->path, search->path, length) == 0 &&
            (!mapping->path[length] || strcmp(mapping->path + length, DELETED) == 0))
            return mapping;
    }
    return NULL;
}

static bool is_same_inode(struct search *search, const struct stat *info,
                          const struct seen_file *file, enum route route)
{
    const struct mmap_record *mmap = search->wanted->mmap;
    if (!mmap->inode)
        return false;
    if (info->st_ino == mmap->inode && info->st_dev == makedev(mmap->major, mmap->minor))
        return !file->generation || !mmap->generation || file->generation == (u32)mmap->generation;
    if (!file->stacked || route == IN_OTHER_ROOT)
        return false;
    if (((info->st_ino ^ mmap->inode) & INODE_MASK) == 0)
        return true;
    /* A file that overlayfs copied up shows its old inode number everywhere but in a record. */
    bool is_its_own = search->wanted->is_live && (route == IN_ITS_ROOT || route == BY_PROCESS);
    const struct proc_mapping *mapping = is_its_own ? present_mapping(search) : NULL;
    if (!mapping)
        return false;
    return route == BY_PROCESS ? ((info->st_ino ^ mapping->inode) & INODE_MASK) == 0 &&
                                     timespec_ns(info->st_mtim) <= search->wanted->mapped_by
                               : !ends_with(mapping->path, DELETED);
}

/* cp keeps the inode that it writes over, and cp -p even sets its mtime back. But a rename or an
 * unlink also moves the ctime, so that alone says nothing against a file that is still mapped. */
static bool is_unchanged(struct search *search, const struct stat *info, enum route route)
{
    s64 limit = search->wanted->mapped_by;
    if (timespec_ns(info->st_ctim) <= limit)
        return true;
    s64 written = timespec_ns(info->st_mtim);
    bool rewritten = written > limit && written <= timespec_ns(info->st_ctim);
    return !rewritten && (route == BY_PROCESS || present_mapping(search));
}

static bool is_the_file(struct search *search, const struct stat *info,
                        const struct seen_file *file, enum route route)
{
    const struct wanted *wanted = search->wanted;
    if (wanted->mmap->id.size)
        return build_id_equal(&file->id, &wanted->mmap->id);
    bool is_listed = file->id.size && build_id_equal(&file->id, &wanted->listed);
    if (is_same_inode(search, info, file, route)) {
        /* Against perf's table, an inode counts only if its age can be told. */
        bool is_sure = !wanted->listed.size || wanted->mapped_by != INT64_MAX;
        search->changed |= !is_listed && !(is_sure && is_unchanged(search, info, route));
        return is_listed || !search->changed;
    }
    /* Once a container is gone, perf reads the ids of its paths from the host's files. */
    if (is_listed && route == IN_OWN_ROOT && wanted->same_host && wanted->mmap->inode &&
        timespec_ns(info->st_ctim) <= wanted->mapped_by) {
        miss(search, FILE_MISLISTED);
        return false;
    }
    return is_listed && search->finding != FILE_MISLISTED;
}

static u32 file_index(struct locator *locator, const struct stat *info)
{
    u64 key[] = {info->st_dev, info->st_ino, (u64)info->st_size, (u64)timespec_ns(info->st_mtim),
                 (u64)timespec_ns(info->st_ctim)};
    u32 index = intern_add(&locator->file_keys, key, sizeof key);
    GROW(locator->files, locator->file_capacity, index + 1);
    return index;
}

static int open_readable(const struct search *search, int handle)
{
    int fd = open_regular(dup(handle), NULL);
    struct identity own;
    if (fd == -EACCES && search->pid && identity_assume(search->pid, IDENTITY_FILES, &own) > 0) {
        fd = open_regular(dup(handle), NULL);
        identity_restore(&own);
    }
    return fd;
}

static void read_system(int fd, struct seen_file *file)
{
    struct statfs system;
    long generation = 0;
    if (fstatfs(fd, &system) < 0)
        return;
    u32 type = (u32)system.f_type;
    file->stacked = type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC;
    if ((type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC) &&
        ioctl(fd, FS_IOC_GETVERSION, &generation) == 0)
        file->generation = (u32)generation;
}

/* Takes over `elf`. */
static void keep(struct search *search, struct seen_file *file, struct elffile *elf, int root)
{
    struct locator *locator = search->locator;
    struct symbol_source source = {.id = file->id, .part = STORE_ELF, .file = elf};
    file->kept = true;
    if (!elf || !locator->keeper || keeper_has_all(locator->keeper, &file->id)) {
        elffile_close(elf);
        return;
    }
    debugfile_search(&source, root, search->path);
    if (root != locator->own_root && !source.candidate_count)
        debugfile_search(&source, locator->own_root, "");
    keeper_add(locator->keeper, &source);
}

static bool judge(struct search *search, int handle, enum route route, int root)
{
    struct stat info;
    if (fstat(handle, &info) < 0 || !S_ISREG(info.st_mode))
        return false;
    u32 index = file_index(search->locator, &info);
    struct seen_file *file = &search->locator->files[index];
    struct elffile *elf = NULL;
    if (!file->kept && (!file->read || is_the_file(search, &info, file, route))) {
        int fd = open_readable(search, handle);
        if (fd < 0)
            return miss_by_errno(search, fd);
        read_system(fd, file);
        elf = elffile_open(fd);
        if (elf && !file->read)
            file->id = elffile_identity(elf);
        file->read = true;
    }
    if (!is_the_file(search, &info, file, route)) {
        if (route != BY_PROCESS && route != IN_OTHER_ROOT)
            miss(search, FILE_DIFFERS);
        elffile_close(elf);
        return false;
    }
    if (!file->kept)
        keep(search, file, elf, root);
    search->found = index;
    search->finding = file->id.size ? FOUND : FOUND_NOT_ELF;
    return true;
}

/* `handle` is an O_PATH descriptor, which is closed, or a negative errno. */
static bool try_handle(struct search *search, int handle, enum route route, int root)
{
    if (handle < 0)
        return route != BY_PROCESS && route != IN_OTHER_ROOT && miss_by_errno(search, handle);
    bool found = judge(search, handle, route, root);
    close(handle);
    return found;
}

static bool is_same_folder(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool try_root(struct search *search, int root, enum route route)
{
    if (root < 0)
        return miss_by_errno(search, root);
    int handle = root_resolve(root, search->path);
    struct identity own;
    if (handle == -EACCES && search->pid &&
        identity_assume(search->pid, IDENTITY_FILES, &own) > 0) {
        handle = root_resolve(root, search->path);
        identity_restore(&own);
    }
    return try_handle(search, handle, route, root);
}

static bool try_link(struct search *search, const char *name)
{
    return try_handle(search, proc_open(search->pid, name, O_PATH), BY_PROCESS, search->root);
}

/* What has no name any more: a deleted or replaced file, a memfd. */
static bool try_process(struct search *search)
{
    const struct proc_mapping *mapping = present_mapping(search);
    char name[64];
    if (mapping)
        snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    return search->maps.count && ((mapping && try_link(search, name)) || try_link(search, "exe"));
}

static bool search_everywhere(struct search *search)
{
    struct locator *locator = search->locator;
    if (locator->only_root >= 0) {
        search->pid = locator->only_pid;
        search->root = locator->only_root;
        bool is_own = !search->pid && is_same_folder(search->root, locator->own_root);
        return try_root(search, search->root, is_own ? IN_OWN_ROOT : IN_ITS_ROOT) ||
               try_process(search);
    }
    search->root = roots_of(locator->roots, search->pid);
    /* In an old recording, the pid may be another process's by now. */
    bool trusted = search->wanted->is_live || search->root < 0 || present_mapping(search);
    if (try_root(search, search->root, trusted ? IN_ITS_ROOT : IN_OTHER_ROOT) ||
        try_process(search) || try_root(search, locator->own_root, IN_OWN_ROOT))
        return true;
    for (size_t i = 0; i < ROOTS_MAX; i++) {
        const struct known_root *root = &locator->roots->known[i];
        if (root->serial && root->folder != search->root &&
            try_root(search, root->folder, IN_OTHER_ROOT))
            return true;
    }
    return false;
}

static u32 *last_file(struct locator *locator, const struct mmap_record *mmap, const char *path)
{
    struct buf key = {0};
    buf_u32(&key, mmap->major);
    buf_u32(&key, mmap->minor);
    buf_u64(&key, mmap->inode);
    buf_u64(&key, mmap->generation);
    buf_add(&key, &mmap->id, sizeof mmap->id);
    buf_puts(&key, path);
    u32 index = intern_add(&locator->mapping_keys, key.data, key.size);
    buf_free(&key);
    GROW(locator->file_by_mapping, locator->mapping_capacity, index + 1);
    return &locator->file_by_mapping[index];
}

enum finding locate(struct locator *locator, const struct wanted *wanted, struct build_id *id)
{
    const struct mmap_record *mmap = wanted->mmap;
    size_t length = strlen(mmap->path) - (ends_with(mmap->path, DELETED) ? strlen(DELETED) : 0);
    struct search search = {
        .locator = locator,
        .wanted = wanted,
        .path = xstrndup(mmap->path, length),
        .pid = mmap->pid,
        .finding = FILE_GONE,
    };
    u32 *last = last_file(locator, mmap, search.path);
    /* A JIT maps one memfd thousands of times, and a build-id needs proving only once. */
    bool is_memfd = starts_with(mmap->path, "/memfd:");
    bool settled = *last && (mmap->id.size || (is_memfd && !locator->files[*last - 1].id.size));
    if (!settled && search_everywhere(&search)) {
        *last = search.found + 1;
    } else if (search.changed) {
        *last = 0;
    } else if (!*last && is_memfd) {
        *last = file_index(locator, &(struct stat){0}) + 1;
    }
    /* The file may have gone since an earlier process mapped it. */
    if (*last) {
        *id = locator->files[*last - 1].id;
        search.finding = id->size ? FOUND : FOUND_NOT_ELF;
    }
    proc_maps_free(&search.maps);
    free(search.path);
    return search.finding;
}

void locator_clear(struct locator *locator)
{
    intern_free(&locator->file_keys);
    intern_free(&locator->mapping_keys);
    free(locator->files);
    free(locator->file_by_mapping);
}
