#include "stream/images.h"

#include <stdlib.h>

#include "base/text.h"

struct image_key {
    u64 inode, generation;
    u32 path, major, minor, in_kernel;
    struct build_id id;
};

/* What the table of build-ids says of one path. */
struct listing {
    bool is_listed;
    struct build_id id;
    struct image **waiting; /* for that id */
    size_t count, capacity;
};

static enum image_kind kind_of(const struct mmap_record *mmap, bool in_kernel)
{
    static const char *const anonymous[] = {
        "//anon", "/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV", "[heap]", "[stack", "[anon"};
    if (in_kernel)
        return starts_with(mmap->path, KERNEL_PATH) ? IMAGE_KERNEL : IMAGE_KERNEL_MODULE;
    if (starts_with(mmap->path, "[vdso"))
        return IMAGE_VDSO;
    /* A memfd may hold a whole ELF file, and then it has been given that file's id. */
    for (size_t i = 0; i < COUNT_OF(anonymous) && !mmap->id.size; i++)
        if (starts_with(mmap->path, anonymous[i]))
            return IMAGE_ANONYMOUS;
    return mmap->path[0] ? IMAGE_FILE : IMAGE_ANONYMOUS;
}

/* The kernel's mapping has a symbol's name appended to the path in the table of build-ids. */
static struct listing *listing_of(struct images *images, const char *path)
{
    u32 key = intern_string(&images->paths, starts_with(path, KERNEL_PATH) ? KERNEL_PATH : path);
    struct map_slot *slot = map_put(&images->listings, key);
    if (!slot->pointer)
        slot->pointer = xcalloc(1, sizeof(struct listing));
    return slot->pointer;
}

/* Gives an image the table's id for its path, now or when that comes. */
static void await_id(struct images *images, struct image *image)
{
    if (image->id.size || image->kind == IMAGE_ANONYMOUS)
        return;
    struct listing *listing = listing_of(images, image->path);
    if (listing->is_listed) {
        image->id = listing->id;
        return;
    }
    GROW(listing->waiting, listing->capacity, listing->count + 1);
    listing->waiting[listing->count++] = image;
}

void images_list(struct images *images, const struct build_id_record *entry)
{
    if (entry->cpumode > PERF_RECORD_MISC_USER)
        return;
    struct listing *listing = listing_of(images, build_id_mapped_path(entry));
    if (listing->is_listed) {
        /* Two files had this path, and the table cannot say which a mapping is. */
        if (!build_id_equal(&listing->id, &entry->id))
            listing->id = (struct build_id){0};
        return;
    }
    listing->is_listed = true;
    listing->id = entry->id;
    for (size_t i = 0; i < listing->count; i++)
        listing->waiting[i]->id = entry->id;
}

/* The key has just been added, as number `at`. */
static struct image *place(struct images *images, u32 at, const struct image_key *key,
                           struct image *image)
{
    image->path = intern_get(&images->paths, key->path);
    await_id(images, image);
    GROW(images->items, images->capacity, at + 1);
    return images->items[at] = image;
}

struct image *images_find(struct images *images, const struct mmap_record *mmap, bool in_kernel)
{
    struct image_key key;
    memset(&key, 0, sizeof key);
    key.inode = mmap->inode;
    key.generation = mmap->generation;
    key.path = intern_string(&images->paths, mmap->path);
    key.major = mmap->major;
    key.minor = mmap->minor;
    key.in_kernel = in_kernel;
    key.id = mmap->id;
    u32 known = images->keys.count, at = intern_add(&images->keys, &key, sizeof key);
    if (at < known)
        return images->items[at];

    struct image image = {
        .index = images->made_count++,
        .kind = kind_of(mmap, in_kernel),
        .id = mmap->id,
        .major = mmap->major,
        .minor = mmap->minor,
        .inode = mmap->inode,
    };
    return place(images, at, &key, xmemdup(&image, sizeof image));
}

void images_keep(struct images *images, const struct map *used)
{
    struct images kept = {.made_count = images->made_count};
    MAP_EACH(slot, &images->listings)
    {
        const struct listing *listing = slot->pointer;
        if (listing->is_listed)
            *listing_of(&kept, intern_get(&images->paths, (u32)slot->key)) =
                (struct listing){.is_listed = true, .id = listing->id};
    }
    for (u32 i = 0; i < images->keys.count; i++) {
        struct image *image = images->items[i];
        struct image_key key;
        if (!map_find(used, image->index))
            continue;
        memcpy(&key, intern_get(&images->keys, i), sizeof key);
        key.path = intern_string(&kept.paths, image->path);
        place(&kept, intern_add(&kept.keys, &key, sizeof key), &key, image);
        images->items[i] = NULL;
    }
    images_free(images);
    *images = kept;
}

void images_free(struct images *images)
{
    for (u32 i = 0; i < images->keys.count; i++)
        free(images->items[i]);
    MAP_EACH(slot, &images->listings)
    {
        free(((struct listing *)slot->pointer)->waiting);
        free(slot->pointer);
    }
    free(images->items);
    map_free(&images->listings);
    intern_free(&images->keys);
    intern_free(&images->paths);
}
