/* What pmuprobe's verbs share. Each verb returns the exit status. */
#pragma once

#include "os/target.h"
#include "record/pmu/probe.h"

struct pmuprobe_options {
    const char *root; /* NULL for this machine */
    const char *pmu;
    bool all, json;
    struct target target;
    u64 ring_size;
    pid_t recorder;
    char **names; /* the operands */
    size_t name_count;
};

int pmuprobe_list(const struct pmuprobe_options *options);
int pmuprobe_plan(const struct pmuprobe_options *options);
int pmuprobe_host(const struct pmuprobe_options *options);
int pmuprobe_watch(const struct pmuprobe_options *options);

/* One tab-separated line on stdout. */
void pmuprobe_print_cells(const char *const *cells, size_t count);

/* Rows on stdout: tab-separated lines, or the elements of a JSON array. */
struct pmuprobe_table {
    bool json;
    size_t rows;
};

/* `status` is the word to show; `description` may be empty. */
void pmuprobe_row(struct pmuprobe_table *table, const char *name, const char *status,
                  const struct pmu_probe *probe, const char *description);
void pmuprobe_end_table(const struct pmuprobe_table *table);
/* Says on stderr why the event cannot be used. */
void pmuprobe_complain(const char *name, const struct pmu_probe *probe);
