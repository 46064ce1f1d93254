/* The walk's way to live processes: it opens the memory of those that were sampled, and lets each
 * one's runtime read its frames. Memory is opened only for a sample that was taken moments ago, and
 * only if the process still has the address space that the stream describes. */
#pragma once

#include "runtime/read/memory.h"
#include "symbols/unwind/hook.h"
#include "symbols/unwind/walk.h"

/* `input` is the stream's descriptor, and `store` is copied. */
NEVER_NULL struct walk_host *walk_host_new(int input, const char *store);
/* Notes the runtimes that could not be read. */
void walk_host_free(struct walk_host *host);

/* Call it before each walk. */
void walk_host_begin(struct walk_host *host, const struct record *record,
                     const struct sample *sample);

/* Call it after the walk that counts. It joins an interpreter's frames with the native ones. */
void walk_host_finish(struct walk_host *host, const struct perf_event_attr *attr,
                      const struct sample *sample, struct walk *walk);

/* The memory of the frame's process, for the rest of this walk; NULL if it is out of reach. */
struct memory *walk_host_memory(struct walk_host *host, const struct walk_frame *frame);

/* Whether this walk's sample stands for a wait. */
bool walk_host_is_wait(const struct walk_host *host);

/* Offers frames to the reader of the process's runtime. */
extern const struct walk_hook readers_hook;
