/* Tracepoints, from a tracefs that is already mounted. */
#pragma once

#include "record/pmu/event.h"

/* Whether `name` has the form SYSTEM:EVENT. */
bool pmu_looks_like_tracepoint(const char *name);
/* -ENOENT if there is no such tracepoint, -EACCES if tracefs cannot be read. */
int pmu_tracepoint_resolve(const char *root, const char *name, struct pmu_event *event,
                           struct error *err);
