/* The kernel's own account of a recording's window, for the verdict to check the samples against:
 * the targets' CPU time, and how often a CPU quota throttled them. It starts no process or thread,
 * never fails, and leaves out of its facts what it could not read. */
#pragma once

#include "os/target.h"

struct audit;

/* Call it once the recorder runs. It borrows the target, which has been resolved. */
struct audit *audit_begin(const struct target *target);
/* Call it a few times a second, to see the processes that come and go. It returns at once unless a
 * reading is due, and readings take at most half a percent of a core. */
void audit_tick(struct audit *audit);
/* Call it before the recorder is stopped. It notes the facts, and frees the audit. */
void audit_end(struct audit *audit);
