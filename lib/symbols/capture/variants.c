#include "symbols/capture/variants.h"

#include "symbols/store/store.h"

enum {
    VARIANTS_MAX = 256
};

/* `number` is what the file gets if it is new, or 0 for the path's next. */
static u64 enter(struct variants *variants, const char *path, const struct build_id *id, u64 number)
{
    u64 path_index = intern_string(&variants->paths, path);
    struct map_slot *file =
        map_put(&variants->by_file, path_index << 32 | intern_add(&variants->ids, id, sizeof *id));
    if (!file->number) {
        struct map_slot *count = map_put(&variants->count_by_path, path_index);
        file->number = number ? number : count->number + 1;
        count->number = MAX(count->number, file->number);
    }
    return file->number;
}

void variants_spell(struct variants *variants, const char *path, const struct build_id *id,
                    struct buf *out)
{
    u64 number = enter(variants, path, id, 0);
    for (u64 i = 1; i < MIN(number, VARIANTS_MAX) && path[0] == '/'; i++)
        buf_puts(out, "/.");
    buf_puts(out, path);
}

void variants_keep_stored(struct variants *variants, const char *store)
{
    struct variants kept = {0};
    MAP_EACH(slot, &variants->by_file)
    {
        const struct build_id *id = (const void *)intern_get(&variants->ids, (u32)slot->key);
        if (store_has(store, id, STORE_ELF) || store_has(store, id, STORE_UNWIND))
            enter(&kept, intern_get(&variants->paths, slot->key >> 32), id, slot->number);
    }
    variants_free(variants);
    *variants = kept;
}

void variants_free(struct variants *variants)
{
    intern_free(&variants->paths);
    intern_free(&variants->ids);
    map_free(&variants->count_by_path);
    map_free(&variants->by_file);
}
