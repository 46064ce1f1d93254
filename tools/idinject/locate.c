#include "locate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "clock.h"
#include "procfs/identity.h"
#include "procfs/procfs.h"
#include "procfs/root.h"
#include "search.h"

static bool miss_by_errno(struct search *search, int status)
{
    search_miss(search, status == -EACCES || status == -EPERM ? FILE_DENIED : FILE_GONE);
    return false;
}

static struct seen_file *file_at(struct locator *locator, const void *key, size_t size, u32 *index)
{
    *index = intern_add(&locator->file_keys, key, size);
    GROW(locator->files, locator->file_capacity, *index + 1);
    return &locator->files[*index];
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

/* Whether a miss by this route is worth telling of. */
static bool is_expected(enum route route)
{
    return route == IN_ITS_ROOT || route == IN_OWN_ROOT;
}

static bool judge(struct search *search, int handle, enum route route, int root)
{
    struct stat info;
    if (fstat(handle, &info) < 0 || !S_ISREG(info.st_mode))
        return false;
    u64 key[] = {info.st_dev, info.st_ino, (u64)info.st_size, (u64)timespec_ns(info.st_mtim),
                 (u64)timespec_ns(info.st_ctim)};
    struct seen_file *file = file_at(search->locator, key, sizeof key, &search->found);
    struct elffile *elf = NULL;
    if (!file->kept && (!file->read || proof_holds(search, &info, file, route))) {
        int fd = open_readable(search, handle);
        if (fd < 0)
            return is_expected(route) && miss_by_errno(search, fd);
        proof_read_system(fd, &info, file);
        elf = elffile_open(fd);
        if (elf && !file->read)
            file->id = elffile_identity(elf);
        file->read = true;
    }
    if (!proof_holds(search, &info, file, route)) {
        if (is_expected(route))
            search_miss(search, FILE_DIFFERS);
        elffile_close(elf);
        return false;
    }
    if (!file->kept)
        keep(search, file, elf, root);
    return true;
}

/* `handle` is an O_PATH descriptor, which is closed, or a negative errno. */
static bool try_handle(struct search *search, int handle, enum route route, int root)
{
    if (handle < 0)
        return is_expected(route) && miss_by_errno(search, handle);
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
    search->in_own_root =
        search->wanted->listed.size && is_same_folder(root, search->locator->own_root);
    struct identity own;
    if (handle == -EACCES && search->pid &&
        identity_assume(search->pid, IDENTITY_FILES, &own) > 0) {
        handle = root_resolve(root, search->path);
        identity_restore(&own);
    }
    return try_handle(search, handle, route, root);
}

static bool try_link(struct search *search, const char *name, enum route route)
{
    search->in_own_root = false;
    return try_handle(search, proc_open(search->pid, name, O_PATH), route, search->root);
}

/* What has no name any more: a deleted or replaced file, a memfd. */
static bool try_process(struct search *search)
{
    const struct proc_mapping *mapping = proof_mapping(search);
    char name[64];
    if (!mapping)
        return search->locator->only_pid && try_link(search, "exe", AS_PROGRAM);
    snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    return try_link(search, name, AS_MAPPING) || try_link(search, "exe", AS_PROGRAM);
}

/* map_files takes a capability that no container has. What is loaded holds the exported names. */
static bool try_memory(struct search *search)
{
    const struct build_id *recorded = &search->wanted->mmap->id;
    u64 start = proof_load_address(search);
    int memory = start ? proc_open(search->pid, "mem", O_RDONLY) : -1;
    if (memory < 0)
        return false;
    struct elffile *elf = elffile_from_process(memory, start);
    close(memory);
    struct build_id id = elf ? elffile_identity(elf) : (struct build_id){0};
    if (!id.size || (recorded->size && !build_id_equal(recorded, &id))) {
        elffile_close(elf);
        return false;
    }
    struct seen_file *file = file_at(search->locator, &id, sizeof id, &search->found);
    file->id = id;
    if (file->kept)
        elffile_close(elf);
    else
        keep(search, file, elf, search->root);
    return true;
}

static bool search_everywhere(struct search *search)
{
    struct locator *locator = search->locator;
    if (locator->only_root >= 0) {
        search->pid = locator->only_pid;
        search->root = locator->only_root;
        return try_root(search, search->root, IN_ITS_ROOT) || try_process(search);
    }
    search->root = roots_of(locator->roots, search->pid);
    /* In an old recording, the pid may be another process's by now. */
    bool trusted = search->wanted->is_live || search->root < 0 || proof_mapping(search);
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
    bool found = !settled && search_everywhere(&search);
    if (!found && search.changed)
        *last = 0;
    else if (found || (!*last && try_memory(&search)))
        *last = search.found + 1;
    if (!*last && is_memfd) {
        file_at(locator, "", 0, &search.found);
        *last = search.found + 1;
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
