/* Every event name that this machine knows, from all sources, and the nearest ones to a typo. */
#pragma once

#include "base/msg.h"

/* The strings last only for the call. */
struct pmu_entry {
    const char *name; /* pmu_resolve takes it */
    const char *pmu;
    const char *description; /* may be empty */
};

typedef void pmu_visitor(const struct pmu_entry *entry, void *context);

/* Tracepoints are apart because there are thousands. */
void pmu_catalog_each(const char *root, pmu_visitor *visit, void *context);
void pmu_tracepoints_each(const char *root, pmu_visitor *visit, void *context);

/* Sets err->fix to the names nearest to `name`, or, returning false, to where to look for one. */
bool pmu_suggest(const char *root, const char *name, struct error *err);
