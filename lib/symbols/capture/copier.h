/* Fills the store on a thread of its own, so that a large binary does not stall the stream.
 * Later stages that need an entry wait for it: see store_promise. */
#pragma once

#include "symbols/capture/source.h"

struct copier;

/* `store` is borrowed. With a `size_limit` other than 0 it adds no more than that to the store: it
 * packs large files, and notes a problem if it has to leave anything out. */
struct copier *copier_new(const char *store, u64 size_limit);
/* From now on call frame information is written at once, because stackwalk does not wait. */
void copier_hurry_unwind(struct copier *copier);
/* Whether the store has all that any file could give for this id. */
bool copier_has_all(const struct copier *copier, const struct build_id *id);
/* Whether an entry that was made is still there: a flight recorder removes those out of use. */
bool copier_renew(const struct copier *copier, const struct build_id *id);
/* Adds the symbols that a perf.data file carries, if any. `fd` is borrowed. */
void copier_extract(struct copier *copier, int fd);
/* Takes over the source's files. */
void copier_add(struct copier *copier, const struct symbol_source *source);
/* Waits for the entries, and frees the copier. Returns the first failure. */
int copier_finish(struct copier *copier, struct error *err);
