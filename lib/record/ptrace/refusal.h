/* Whether a target can be traced, and if not, the cause and the fix. */
#pragma once

#include "os/target.h"

/* Both return the problem's code and fill `why`. */

/* For an attach to `pid` that failed with the negative errno `error`. */
const char *refusal_explain(pid_t pid, int error, struct error *why);
/* NULL if every named pid can be traced; for another kind of target, if any process can. It stops
 * no thread. */
const char *refusal_probe(const struct target *target, struct error *why);
