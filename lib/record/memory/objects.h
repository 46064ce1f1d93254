/* Records the objects that a target's runtimes allocate, from their own samples of them. It needs
 * no privileges. Its samples are of EVENT_ALLOCATED, and come up to OBJECTS_DELAY_MAX late. */
#pragma once

#include "record/builtin/sampler.h"
#include "record/options.h"

struct objects;

/* Not with --no-wake, and never of a whole machine. */
bool objects_are_wanted(const struct recorder_options *options);
/* Whether a member of the target, or else `command` (which may be NULL), has such a runtime. */
bool objects_are_in(const struct target *target, const char *command);

/* Has the runtimes that are there begin, and waits for that. `store` is copied. */
NEVER_NULL struct objects *objects_new(struct session *session, const char *store,
                                       const struct recorder_options *options);
/* Fails, with the first one's cause, if there are runtimes and none has begun. */
int objects_check(struct objects *objects, struct error *err);
/* Call it between sampler_add and sampler_start. With no sampler, it begins a stream of its own. */
void objects_describe(struct objects *objects, struct sampler *sampler);

/* These do nothing, or are false, for NULL. */
/* Whether that process's runtime samples, or is about to. */
bool objects_cover(struct objects *objects, pid_t pid);
/* Follows the target, and writes what there is. */
void objects_tick(struct objects *objects);
/* Halves the number of samples. */
void objects_give_way(struct objects *objects);
/* Asks the runtimes to stop. objects_finish waits for that, and writes the rest. */
void objects_stop(struct objects *objects);
void objects_finish(struct objects *objects);
void objects_free(struct objects *objects);
