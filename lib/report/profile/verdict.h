/* What tracecheck says about a trace: the verdict to show, and each process's container. */
#pragma once

#include "base/msg.h"
#include "report/profile/profile.h"

/* Reads the output of `tracecheck --json`, or a manifest that holds it. It may be a FIFO. */
int verdict_read(struct profile *profile, u32 trace, const char *path, struct error *err);
/* The name of the container that the source ran in, or NULL. */
const char *profile_container_name(const struct profile *profile,
                                   const struct profile_source *source);
