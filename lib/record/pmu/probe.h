/* Finds out whether an event works by running it, in this process. An open that succeeds proves
 * little: when others hold the counters, the event merely never runs. */
#pragma once

#include "record/pmu/explain.h"

enum pmu_proof {
    PMU_PROVE_COUNTS,     /* it is opened, run and read */
    PMU_PROVE_WORKS,      /* also on every CPU, and its ring is mapped if it can sample */
    PMU_PROVE_CAN_SAMPLE, /* also a sample is seen, unless the event is too rare to provoke */
    PMU_PROVE_SAMPLES,    /* also a sample is seen */
};

/* Free `event` with pmu_event_free. Its encoding is NULL if the name was not resolved. */
struct pmu_probe {
    struct pmu_event event;
    enum pmu_status status;
    bool user_only;   /* the kernel's side was refused, and the event was changed to do without */
    struct error why; /* the cause of the status, or else of user_only */
};

/* Each fills `probe` and returns its status. The first only resolves the name. */
enum pmu_status pmu_probe_name(const char *root, const char *name, struct pmu_probe *probe);
enum pmu_status pmu_probe_run(const char *root, enum pmu_proof proof, struct pmu_probe *probe);
/* Both steps. */
enum pmu_status pmu_probe(const char *root, const char *name, enum pmu_proof proof,
                          struct pmu_probe *probe);

/* Whether the event gets no counter on some CPU. It tries a few CPUs, other ones for each `round`.
 * Where only this process may be measured, it tries the CPU that this runs on. */
bool pmu_is_starved(const struct pmu_event *event, unsigned round);

/* The largest ring, in pages and up to `most`, that can be mapped on every CPU at once; or 0. */
size_t pmu_ring_pages(size_t most);
