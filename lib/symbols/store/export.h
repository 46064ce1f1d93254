/* A store's entries as they travel in an archive: unpacked where perf reads them, and a large
 * symbol file cut down to the functions that samples touch. */
#pragma once

#include "base/ivmap.h"
#include "symbols/store/store.h"

struct exporter;

/* `store` is borrowed. */
NEVER_NULL struct exporter *exporter_new(const char *store);
void exporter_free(struct exporter *exporter);

/* Call it for every user frame, with its address as the stream has it. `mapping` is one of a
 * process's, as in tasks.h. */
void exporter_touch(struct exporter *exporter, const struct interval *mapping, u64 address,
                    bool is_return);
void exporter_touch_kernel(struct exporter *exporter, u64 address);
/* Without this, the kernel's symbols travel whole. The mapping's image is borrowed. */
void exporter_place_kernel(struct exporter *exporter, const struct interval *core);

/* After the last frame: whether its symbols are known to say all about the touched ones. */
bool exporter_names_all(struct exporter *exporter, const struct build_id *id);
/* After the last frame: a descriptor to read the part from, which the caller closes. -ENOENT, with
 * `err` left alone, if the store has no regular file for it. */
int exporter_open(struct exporter *exporter, const struct build_id *id, enum store_part part,
                  struct error *err);
