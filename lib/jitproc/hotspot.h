/* Inside jitproc: what a JVM's version and options allow. */
#pragma once

#include "jitproc/inspect.h"
#include "procfs/maps.h"

void hotspot_inspect(struct jit_process *process, const struct proc_maps *maps,
                     struct buf *environment);

/* Finds a string counter, such as "java.rt.vmArgs", in the contents of a JVM's hsperfdata file.
 * The result lies inside `data`; NULL if it is not there. */
const char *hotspot_counter(const struct buf *data, const char *name);
