/* Which records from before a window it still needs: those that began its processes, named their
 * threads and mapped their code. They keep their times, so that forks and reused pids read as they
 * did. A record is known by a hash of its bytes. */
#pragma once

#include "base/buf.h"
#include "stream/record.h"

struct prelude;

NEVER_NULL struct prelude *prelude_new(void);
void prelude_free(struct prelude *prelude);

/* Takes the MMAP, COMM, FORK and EXIT records from before the window, in time order. */
void prelude_apply(struct prelude *prelude, const struct record *record);
/* Then picks the records of the processes and threads that are wanted, by their ids. */
void prelude_choose(struct prelude *prelude, bool (*is_wanted)(void *context, s32 id),
                    void *context);
/* Appends what stands for one of those records: nothing, unless it was picked. */
void prelude_put(const struct prelude *prelude, const struct record *record, struct buf *out);
