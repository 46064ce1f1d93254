/* Code that a live process has copied from its file to other memory at the same address, as
 * programs do to run from huge pages. Zero is empty. */
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "stream/sideband.h"

/* The path given to such memory when it does not hold the file's code, or cannot be read. */
#define MOVED_UNPROVED_PATH "[remapped code]"

struct moved_code {
    struct map maps_by_pid; /* of their files alone */
};

/* Call it when a process has begun, mapped a binary or ended. */
void moved_forget(struct moved_code *moved, pid_t pid);
/* Whether `mmap`, which is of no ELF file, lies where a loaded binary has its code. `as_file` is
 * then that part of it, as a mapping of the binary if their contents agree. Its path lasts until
 * the next call. */
bool moved_find(struct moved_code *moved, const struct mmap_record *mmap,
                struct mmap_record *as_file);
void moved_free(struct moved_code *moved);
