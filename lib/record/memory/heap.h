/* Records a target's calls of its allocator, as samples of EVENT_ALLOCATED and as changes. */
#pragma once

#include "os/members.h"
#include "record/builtin/sampler.h"
#include "record/memory/objects.h"
#include "record/options.h"

struct heap;

enum {
    HEAP_BLOCKS_USUAL = 65536,
};

/* Call it between sampler_add and sampler_start. NULL, with a noted problem, if it cannot work
 * here. All is borrowed, and the caller keeps `members` scanned. The processes that `objects`
 * (which may be NULL) covers get no probes. */
struct heap *heap_new(struct session *session, struct sampler *sampler, struct members *members,
                      struct objects *objects, const struct recorder_options *options,
                      u32 blocks_most);

/* These do nothing for NULL. */
void heap_hear(void *heap, const struct record *record);
/* Follows the target, guards it, and writes what there is. Returns when it is due again. */
u64 heap_tick(struct heap *heap);
/* Halves the number of samples. */
void heap_give_way(struct heap *heap);
/* Removes the probes, writes the rest, and notes what went wrong. */
void heap_stop(struct heap *heap);
void heap_free(struct heap *heap);
