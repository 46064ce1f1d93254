/* What the processes of a stream have mapped. The table owns the images and their paths. */
#pragma once

#include "base/buildid.h"
#include "base/intern.h"
#include "base/map.h"
#include "stream/sideband.h"

enum image_kind {
    IMAGE_FILE,
    IMAGE_ANONYMOUS, /* //anon, a memfd, the heap: where JIT code lives */
    IMAGE_VDSO,
    IMAGE_KERNEL,
    IMAGE_KERNEL_MODULE,
};

/* Something that gets mapped: one per distinct path and identity, shared between processes. */
struct image {
    u32 index; /* from 0; dense until images_keep */
    enum image_kind kind;
    const char *path;
    struct build_id id; /* from the mapping, or else from the stream's table of build-ids */
    u32 major;
    u32 minor;
    u64 inode;
    void *user; /* the caller's */
};

/* Zero is empty. */
struct images {
    struct intern keys;
    struct image **items; /* by the index in `keys` */
    size_t capacity;
    struct intern paths;
    struct map listings; /* by the index in `paths` */
    u32 made_count;
};

/* Made if it is new. */
NEVER_NULL struct image *images_find(struct images *images, const struct mmap_record *mmap,
                                     bool in_kernel);
/* Takes an entry of the stream's table of build-ids, which may come before its images or after. */
void images_list(struct images *images, const struct build_id_record *entry);
/* Frees those whose `index` is no key of `used`. The others stay in place, but their paths move. */
void images_keep(struct images *images, const struct map *used);
void images_free(struct images *images);
