/* Samples a target until its session ends.
 *
 * The kernel's accounts say how much time a thread spent running, runnable and blocked. A sample
 * only says where: it carries time that is owed to the state in which the thread was found. */
#pragma once

#include "record/options.h"
#include "record/session.h"

/* Borrows both. The session's output must be open. Returns 0 or a negative errno. */
int sampler_run(struct session *session, const struct recorder_options *options, struct error *err);
