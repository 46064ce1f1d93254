/* The end of a jitdump that is still in its writer's stdio buffer. Node and Python flush only when
 * that is full, so the functions that they compiled last, often the hot ones, can stay there for
 * good. It is read from the process's memory, where ptrace would be allowed and libc is glibc. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "runtime/process/inspect.h"

/* Zero to begin. */
struct unflushed {
    bool searched;
    u64 stream; /* the address of the writer's FILE, or 0 */
};

/* Replaces `out` with the bytes that will follow the first `*offset` of the file that `fd` reads.
 * False if there are none, or they cannot be had just now. */
bool unflushed_read(struct unflushed *unflushed, const struct jit_process *process, int fd,
                    struct buf *out, u64 *offset);
