/* Writes the parts of a store's entries, within the room that the disk and a size limit leave. Any
 * thread may call these. */
#pragma once

#include <pthread.h>

#include "symbols/capture/source.h"

struct parts {
    const char *store;
    u64 limit; /* 0 for none */
    _Atomic u64 size;
    _Atomic bool lost_names, lost_unwind;

    pthread_mutex_t lock; /* over the rest */
    int status;
    struct error failure;
};

/* `store` is borrowed. */
void parts_init(struct parts *parts, const char *store, u64 limit);
void parts_write_symbols(struct parts *parts, const struct symbol_source *source);
void parts_write_unwind(struct parts *parts, const struct symbol_source *source);
void parts_write_kallsyms(struct parts *parts, const struct symbol_source *source);
/* Keeps the first failure. */
void parts_keep_failure(struct parts *parts, int status, const struct error *err);
/* Notes what the limit has cost, and returns that failure. */
int parts_finish(struct parts *parts, struct error *err);
