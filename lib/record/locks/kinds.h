/* Tells a wait for a lock from a wait for work, by the names in its stack. */
#pragma once

#include "base/map.h"
#include "runtime/runtime.h"
#include "stream/sample.h"
#include "symbols/naming/symbolize.h"

/* Set `symbolizer` (borrowed); the rest starts as zero. */
struct lock_judge {
    struct symbolizer *symbolizer;
    struct map rules;   /* by symbol */
    struct map caveats; /* the rules whose caveat has been noted */
};

/* LOCK_SHARED_WORD, LOCK_OWN_WORD, LOCK_IDLE or LOCK_UNKNOWN. */
enum lock_kind lock_judge_wait(struct lock_judge *judge, const struct process *process,
                               const struct sample *sample);
void lock_judge_free(struct lock_judge *judge);
