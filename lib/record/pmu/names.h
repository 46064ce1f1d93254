/* The names that mean the same on every machine: perf's generic events, and libpfm4's spellings of
 * events that it cannot find by itself. */
#pragma once

#include "record/pmu/event.h"

struct pmu_generic {
    char name[48]; /* as perf spells it */
    u32 type;
    u64 config;
    const char *arm_name; /* the same event in the sysfs of an Arm PMU, or NULL */
};

bool pmu_generic_find(const char *name, struct pmu_generic *generic);
/* For listing: false once `index` is past the last. */
bool pmu_generic_at(size_t index, struct pmu_generic *generic);

struct pmu_synonym {
    const char *name;
    const char *meaning; /* in perf's spelling */
    u64 intel_code;      /* for an architectural event: the same on every Intel core */
};

const struct pmu_synonym *pmu_synonym_find(const char *name);
/* NULL once `index` is past the last. */
const struct pmu_synonym *pmu_synonym_at(size_t index);
