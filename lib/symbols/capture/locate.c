#include "symbols/capture/locate.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/capture/clock.h"
#include "symbols/capture/search.h"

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

/* Another root, with no more rights than a live target has. The caller closes it. */
static struct gate *gate_to(const struct search *search, struct gate *root)
{
    bool is_limited = search->gate && (search->wanted->is_live || search->locator->only_pid);
    return gate_in_root(is_limited ? search->gate : search->locator->own_root, root);
}

static bool is_same_root(const struct gate *a, const struct gate *b)
{
    struct stat first, second;
    return fstat(gate_root(a), &first) == 0 && fstat(gate_root(b), &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* Takes over `elf`. */
static void keep(struct search *search, struct seen_file *file, struct elffile *elf,
                 struct gate *gate)
{
    struct locator *locator = search->locator;
    struct symbol_source source = {.id = file->id, .part = STORE_ELF, .file = elf};
    file->kept = true;
    if (!elf || !locator->copier ||
        (copier_renew(locator->copier, &file->id) && copier_has_all(locator->copier, &file->id))) {
        elffile_close(elf);
        return;
    }
    debugfile_search(&source, gate, search->path);
    if (!source.candidate_count && !is_same_root(gate, locator->own_root)) {
        struct gate *own = gate_to(search, locator->own_root);
        debugfile_search(&source, own, "");
        gate_close(own);
    }
    copier_add(locator->copier, &source);
}

static bool is_still_kept(const struct locator *locator, struct seen_file *file)
{
    if (file->kept && file->id.size && locator->copier)
        file->kept = copier_renew(locator->copier, &file->id);
    return file->kept;
}

/* Whether a miss by this route is worth telling of. */
static bool is_expected(enum route route)
{
    return route == IN_ITS_ROOT || route == IN_OWN_ROOT;
}

static bool judge(struct search *search, int fd, enum route route, struct gate *gate)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return false;
    u64 key[] = {info.st_dev, info.st_ino, (u64)info.st_size, (u64)timespec_ns(info.st_mtim),
                 (u64)timespec_ns(info.st_ctim)};
    struct seen_file *file = file_at(search->locator, key, sizeof key, &search->found);
    struct elffile *elf = NULL;
    if (!is_still_kept(search->locator, file) &&
        (!file->read || proof_holds(search, &info, file, route))) {
        proof_read_system(fd, &info, file);
        elf = elffile_open(dup(fd));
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
        keep(search, file, elf, gate);
    return true;
}

/* `fd` is closed. It may be a negative errno. */
static bool try_file(struct search *search, int fd, enum route route, struct gate *gate)
{
    if (fd < 0)
        return is_expected(route) && miss_by_errno(search, fd);
    bool found = judge(search, fd, route, gate);
    close(fd);
    return found;
}

static bool try_root(struct search *search, struct gate *gate, enum route route)
{
    const struct mmap_record *mmap = search->wanted->mmap;
    if (gate_root(gate) < 0)
        return miss_by_errno(search, gate_root(gate));
    search->in_own_root =
        search->wanted->listed.size && is_same_root(gate, search->locator->own_root);
    int fd =
        gate_open_mapped(gate, search->path, makedev(mmap->major, mmap->minor), mmap->inode, NULL);
    /* A record that has a build-id has no inode. */
    const struct proc_mapping *mapping = fd == -EACCES ? proof_mapping(search) : NULL;
    if (mapping)
        fd = gate_open_mapped(gate, search->path, makedev(mapping->major, mapping->minor),
                              mapping->inode, NULL);
    return try_file(search, fd, route, gate);
}

static bool try_other_root(struct search *search, struct gate *root, enum route route)
{
    struct gate *gate = gate_to(search, root);
    bool found = try_root(search, gate, route);
    gate_close(gate);
    return found;
}

/* What has no name any more: a deleted or replaced file, a memfd. */
static bool try_process(struct search *search)
{
    const struct proc_mapping *mapping = proof_mapping(search);
    struct gate *gate = search->gate;
    search->in_own_root = false;
    if (mapping && try_file(search, gate_open_mapping(gate, mapping->start, mapping->end, NULL),
                            AS_MAPPING, gate))
        return true;
    return (mapping || search->locator->only_pid) &&
           try_file(search, gate_open_program(gate, NULL), AS_PROGRAM, gate);
}

/* map_files takes a capability that no container has. What is loaded holds the exported names. */
static bool try_memory(struct search *search)
{
    const struct build_id *recorded = &search->wanted->mmap->id;
    u64 start = proof_load_address(search);
    int memory = start ? gate_memory_open(search->pid) : -1;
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
    if (is_still_kept(search->locator, file))
        elffile_close(elf);
    else
        keep(search, file, elf, search->gate);
    return true;
}

static bool search_everywhere(struct search *search)
{
    struct locator *locator = search->locator;
    if (locator->only_root) {
        search->pid = locator->only_pid;
        search->gate = locator->only_root;
        return try_root(search, search->gate, IN_ITS_ROOT) || try_process(search);
    }
    search->gate = roots_of(locator->roots, search->pid);
    /* In an old recording, the pid may be another process's by now. */
    bool trusted = search->wanted->is_live || gate_root(search->gate) < 0 || proof_mapping(search);
    if (try_root(search, search->gate, trusted ? IN_ITS_ROOT : IN_OTHER_ROOT) ||
        try_process(search) || try_other_root(search, locator->own_root, IN_OWN_ROOT))
        return true;
    for (size_t i = 0; i < ROOTS_MAX; i++) {
        const struct known_root *root = &locator->roots->known[i];
        if (root->serial && try_other_root(search, root->gate, IN_OTHER_ROOT))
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
    if (settled && locator->files[*last - 1].id.size)
        settled = is_still_kept(locator, &locator->files[*last - 1]);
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
    locator->files = NULL;
    locator->file_by_mapping = NULL;
    locator->file_capacity = locator->mapping_capacity = 0;
}
