#include "symbols/unwind/binaries.h"

#include <stdlib.h>

static struct binary *open_binary(const struct binaries *binaries, const struct build_id *id)
{
    struct cfi_table *table = cfi_open(store_open(binaries->store, id, binaries->part));
    if (!table)
        return NULL;
    struct binary *binary = xcalloc(1, sizeof *binary);
    binary->table = table;
    return binary;
}

struct binary *binaries_find(struct binaries *binaries, const struct image *image)
{
    if (!image->id.size || (image->kind != IMAGE_FILE && image->kind != IMAGE_VDSO))
        return NULL;
    u32 known = binaries->ids.count;
    u32 index = intern_add(&binaries->ids, &image->id, sizeof image->id);
    if (index == known) {
        GROW(binaries->by_id, binaries->capacity, index + 1);
        binaries->by_id[index] = open_binary(binaries, &image->id);
    }
    return binaries->by_id[index];
}

void binaries_free(struct binaries *binaries)
{
    for (u32 i = 0; i < binaries->ids.count; i++) {
        if (binaries->by_id[i])
            cfi_close(binaries->by_id[i]->table);
        free(binaries->by_id[i]);
    }
    free(binaries->by_id);
    intern_free(&binaries->ids);
}
