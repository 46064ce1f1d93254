/* Keeps the store's journals level for a flight recorder. A compacted journal names every sample
 * from the horizon on as the whole one would. It takes the other's place by a rename. */
#pragma once

#include "base/ivmap.h"
#include "runtime/merge/journal.h"

struct journal_needs {
    /* The time from which a process's names are needed, or UINT64_MAX if none are. */
    u64 (*horizon)(void *context, u32 process);
    /* Where it can run code, or NULL for anywhere: a log may also list data. May be NULL. */
    const struct ivmap *(*code_space)(void *context, u32 process);
    void *context;
};

/* Whether it has grown enough since it was last compacted. */
bool journal_is_overgrown(const struct journal *journal);
/* For the journal at `path`, which goes on in the new file. It stays as it was if that fails, or if
 * memory is short. */
void journal_compact_code(struct journal *journal, const char *path,
                          const struct journal_needs *needs);
/* The same for one of made-up addresses, which then has each once. */
void journal_compact_frames(struct journal *journal, const char *path);
