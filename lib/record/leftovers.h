/* What a flight recorder's other files hold for the stretches that its spool has dropped: binaries
 * in the store, and facts about processes in the notes. Zero but for `store`, to begin. */
#pragma once

#include "base/map.h"
#include "base/notes.h"
#include "stream/record.h"

struct leftovers {
    const char *store; /* borrowed; NULL leaves it alone */
    /* What the spool's next copy mentions: */
    struct map pids;
    struct map ids; /* by the hash of their hex */
    /* What is newer than the copy before may belong to records that are still on their way. */
    u64 cleared_at;
    struct notes_sieve notes;
};

/* Call it with each record of a new copy of the spool. */
void leftovers_see(void *leftovers, const struct record *record);
/* And this once the copy has taken the spool's place. */
void leftovers_clear(struct leftovers *leftovers);
void leftovers_free(struct leftovers *leftovers);
