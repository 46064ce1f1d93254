/* For a flight recorder: which of a journal's processes a window may still need. One that has ended
 * is needed for as long as a process that it forked runs its code. Zero is empty. */
#pragma once

#include "base/map.h"
#include "runtime/merge/journal.h"

struct lineage {
    struct map processes; /* by their numbers in the journal */
};

void lineage_fork(struct lineage *lineage, u32 child, u32 parent, u64 time);
void lineage_end(struct lineage *lineage, const struct journal_record *entry, u64 time);
/* Marks a process that runs. Do so for each before lineage_prune. */
void lineage_hold(struct lineage *lineage, u32 process);
/* Forgets those that are not needed from `horizon` on, and removes their own names from `store`. */
void lineage_prune(struct lineage *lineage, u64 horizon, const char *store);
/* As of that call: the time from which its names are needed, or UINT64_MAX. */
u64 lineage_horizon(const struct lineage *lineage, u32 process);
void lineage_free(struct lineage *lineage);
