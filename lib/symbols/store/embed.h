/* Store entries carried at the end of a perf.data file, past everything that perf reads.
 *
 *     for each part:  struct build_id, u8 store_part, u64 size, its bytes
 *     then:           u64 offset of the first part, "PERFSYM1"
 *
 * Descriptors are borrowed. */
#pragma once

#include "symbols/store/store.h"

/* Appends what the store has for the ids, at the position of `fd`. */
int store_embed(const char *store, const struct build_id *ids, size_t count, int fd,
                struct error *err);
/* Adds what the file carries, if anything, unless the store has better. */
int store_extract(const char *store, int fd, struct error *err);
/* The same for one id's entry in another store. */
int store_copy(const char *store, const char *from, const struct build_id *id, struct error *err);
