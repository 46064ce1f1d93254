/* Keeps a flight recorder's own store level. Whoever maps a binary again renews its entry, so that
 * one whose record is still on its way is not taken for unused. */
#pragma once

#include "base/buildid.h"

/* False if the entry is gone. */
bool store_renew(const char *store, const struct build_id *id);
/* Removes the binaries that are not needed, and were last renewed before that wall-clock time. */
void store_prune(const char *store, u64 renewed_before,
                 bool (*is_needed)(void *context, const char *hex_id), void *context);
/* Of the files of its binaries and kernels. */
u64 store_size(const char *store);
