/* How much memory a process has resident. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

/* In bytes. */
struct resident {
    u64 all;
    u64 own;  /* without the pages of files and of shared memory */
    u64 data; /* its data and stack, resident or not */
};

/* Zero for a process that has gone. */
struct resident resident_of(pid_t pid);
