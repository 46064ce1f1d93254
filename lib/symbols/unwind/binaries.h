/* One part of the store's entries, each opened once per build-id.
 * Start with only `store` (which is borrowed) and `part` set. It owns what it returns. */
#pragma once

#include "base/intern.h"
#include "stream/tasks.h"
#include "symbols/cfi/table.h"
#include "symbols/store/store.h"

struct binary {
    struct cfi_table *table;
    /* Where libc's entries are, for the judge of whole stacks to fill in. */
    bool searched;
    u64 start_main;
    u64 pthread_create;
};

struct binaries {
    const char *store;
    enum store_part part;
    struct intern ids;
    struct binary **by_id;
    size_t capacity;
};

/* NULL if the image has no build-id, or the store no entry that we can read. */
struct binary *binaries_find(struct binaries *binaries, const struct image *image);
void binaries_free(struct binaries *binaries);
