#include "report/profile/nameless.h"

#include <stdlib.h>

#include "base/ivmap.h"
#include "symbols/cfi/table.h"
#include "symbols/store/store.h"

struct nameless_binary {
    struct cfi_table *table; /* NULL where the store has none */
    struct ivmap functions;  /* each as far as it has been seen to reach */
};

u64 nameless_start(struct nameless *nameless, const struct build_id *id, u64 offset)
{
    if (!id->size)
        return 0;
    u32 known = nameless->ids.count, index = intern_add(&nameless->ids, id, sizeof *id);
    GROW(nameless->binaries, nameless->capacity, (size_t)index + 1);
    struct nameless_binary *binary = &nameless->binaries[index];
    if (index == known)
        binary->table = cfi_open(store_open(nameless->store, id, STORE_UNWIND));
    u64 address;
    if (!binary->table || !cfi_address_of(binary->table, offset, &address))
        return 0;
    const struct interval *function = ivmap_find(&binary->functions, address);
    if (function)
        return function->start;
    u64 start = cfi_function_at(binary->table, address);
    if (start)
        ivmap_put(&binary->functions, (struct interval){.start = start, .end = address + 1});
    return start;
}

void nameless_free(struct nameless *nameless)
{
    for (u32 i = 0; i < nameless->ids.count; i++) {
        cfi_close(nameless->binaries[i].table);
        ivmap_free(&nameless->binaries[i].functions);
    }
    free(nameless->binaries);
    intern_free(&nameless->ids);
}
