/* Decides whether a file is the one that was mapped. A wrong name is worse than none. */
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "os/procfs.h"
#include "symbols/capture/clock.h"
#include "symbols/capture/search.h"

/* overlayfs keeps the number of a layer in the top bits of its inode numbers. */
static bool is_same_number(u64 a, u64 b)
{
    return (a ^ b) << 16 == 0;
}

static bool is_at_same_place(const struct search *search, const struct proc_mapping *mapping)
{
    const struct mmap_record *mmap = search->wanted->mmap;
    size_t length = strlen(search->path);
    return mapping && mapping->start - mapping->offset == mmap->start - mmap->pgoff &&
           strncmp(mapping->path, search->path, length) == 0 &&
           (!mapping->path[length] || strcmp(mapping->path + length, DELETED) == 0);
}

const struct proc_mapping *proof_mapping(struct search *search)
{
    const struct mmap_record *mmap = search->wanted->mmap;
    if (!search->has_maps && search->pid)
        proc_maps(search->pid, &search->maps);
    search->has_maps = true;
    const struct proc_mapping *mapping = proc_maps_find(&search->maps, mmap->start);
    if (is_at_same_place(search, mapping))
        return mapping;
    for (size_t i = 0; i < search->maps.count && mmap->inode; i++) {
        mapping = &search->maps.items[i];
        if (mapping->inode == mmap->inode && mapping->major == mmap->major &&
            mapping->minor == mmap->minor)
            return mapping;
    }
    return NULL;
}

u64 proof_load_address(struct search *search)
{
    const struct mmap_record *mmap = search->wanted->mmap;
    const struct proc_mapping *mapping = proof_mapping(search);
    if (!mapping || search->changed ||
        !(mmap->id.size || is_same_number(mapping->inode, mmap->inode)))
        return 0;
    for (size_t i = (size_t)(mapping - search->maps.items) + 1; i--;)
        if (search->maps.items[i].inode == mapping->inode && !search->maps.items[i].offset)
            return search->maps.items[i].start;
    return 0;
}

void proof_read_system(int fd, const struct stat *info, struct seen_file *file)
{
    struct statfs system;
    long generation = 0;
    if (fstatfs(fd, &system) < 0)
        return;
    u32 type = (u32)system.f_type;
    /* overlayfs and btrfs make up a device for each layer or subvolume. */
    file->stacked = major(info->st_dev) == 0 && type != TMPFS_MAGIC && type != RAMFS_MAGIC;
    if ((type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC) &&
        ioctl(fd, FS_IOC_GETVERSION, &generation) == 0)
        file->generation = (u32)generation;
}

/* A file that overlayfs copied up shows its old inode number everywhere but in a record, and the
 * oldest records have no number at all. The living process must then vouch for the file. */
static bool is_vouched_for(struct search *search, const struct stat *info, enum route route)
{
    if (!search->wanted->is_live || (route != AS_PROGRAM && route != IN_ITS_ROOT) ||
        timespec_ns(info->st_mtim) > search->wanted->mapped_by)
        return false;
    const struct proc_mapping *mapping = proof_mapping(search);
    if (!is_at_same_place(search, mapping))
        return false;
    if (route == AS_PROGRAM)
        return is_same_number(info->st_ino, mapping->inode);
    return !ends_with(mapping->path, DELETED) &&
           timespec_ns(info->st_ctim) <= search->wanted->mapped_by;
}

static bool is_same_inode(struct search *search, const struct stat *info,
                          const struct seen_file *file, enum route route)
{
    const struct mmap_record *mmap = search->wanted->mmap;
    if (!mmap->inode)
        return is_vouched_for(search, info, route);
    if (info->st_ino == mmap->inode && info->st_dev == makedev(mmap->major, mmap->minor))
        return !file->generation || !mmap->generation || file->generation == (u32)mmap->generation;
    return file->stacked && route != IN_OTHER_ROOT &&
           (is_same_number(info->st_ino, mmap->inode) || is_vouched_for(search, info, route));
}

/* cp keeps the inode that it writes over, and cp -p even sets its mtime back. But a rename or an
 * unlink also moves the ctime, so that alone says nothing against a mapped file that has moved. */
static bool is_unchanged(struct search *search, const struct stat *info, enum route route)
{
    s64 limit = search->wanted->mapped_by;
    s64 changed = timespec_ns(info->st_ctim), written = timespec_ns(info->st_mtim);
    /* A time still to come is from another clock, and tells nothing. */
    if (changed <= limit || changed > (s64)clock_ns(CLOCK_REALTIME))
        return true;
    /* The kernel lets nobody write to a running program. */
    if (route == AS_PROGRAM && is_at_same_place(search, proof_mapping(search)))
        return true;
    return route == AS_MAPPING && written <= limit &&
           strcmp(proof_mapping(search)->path, search->path) != 0;
}

bool proof_holds(struct search *search, const struct stat *info, const struct seen_file *file,
                 enum route route)
{
    const struct wanted *wanted = search->wanted;
    if (wanted->mmap->id.size)
        return build_id_equal(&file->id, &wanted->mmap->id);
    bool is_listed = file->id.size && build_id_equal(&file->id, &wanted->listed);
    if (is_same_inode(search, info, file, route)) {
        /* Against perf's table, an inode counts only if its age can be told. */
        bool has_age = !wanted->listed.size || wanted->mapped_by != INT64_MAX;
        bool holds = is_listed || (has_age && is_unchanged(search, info, route));
        search->changed |= !holds;
        return holds;
    }
    /* Once a container is gone, perf reads the ids of its paths from the host's files. */
    if (is_listed && search->in_own_root && wanted->beside_perf && wanted->mmap->inode &&
        timespec_ns(info->st_ctim) <= wanted->mapped_by)
        search_miss(search, FILE_MISLISTED);
    return is_listed && search->finding != FILE_MISLISTED;
}
