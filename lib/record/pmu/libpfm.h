/* libpfm4's tables of model-specific events. It starts on first use, and obeys LIBPFM_FORCE_PMU. */
#pragma once

#include "record/pmu/catalog.h"
#include "record/pmu/event.h"

/* Fills the type, the configs and the modifier bits of `attr`. -ENOENT if there is no such event,
 * -EINVAL if its unit masks or modifiers are wrong. */
int pmu_libpfm_encode(const char *name, struct perf_event_attr *attr, struct error *err);
/* A processor, not found here, that has the event which `name` begins with; or NULL. */
const char *pmu_libpfm_other_processor(const char *name);
bool pmu_libpfm_sees_intel(void);
void pmu_libpfm_each(pmu_visitor *visit, void *context);
