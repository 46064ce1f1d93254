/* The table that pmustat prints each interval: a column for each event, and a row for each process
 * or CPU. A cell adds up several counters: threads, kinds of core, or uncore boxes. */
#pragma once

#include "pmu/probe.h"
#include "target/target.h"

struct pmustat_totals {
    u64 count, enabled, running;
};

struct pmustat_counter {
    int fd;
    size_t cell;
    bool shares_time; /* with the counter before it: one thread, on another kind of core */
    struct pmustat_totals last;
};

struct pmustat_cell {
    bool used;
    struct pmustat_totals interval;
};

struct pmustat_row {
    char *target;
    int socket, cpu; /* -1 for a row that covers them all */
};

struct pmustat_column {
    char *name;
    struct pmu_probe probe;
    bool flagged;
};

/* Zero is empty. It owns everything in it. */
struct pmustat_table {
    struct pmustat_column *columns;
    struct pmustat_row *rows;
    struct pmustat_cell *cells; /* row by row */
    struct pmustat_counter *counters;
    size_t column_count, row_count, cell_count, counter_count;
    size_t column_capacity, row_capacity, cell_capacity, counter_capacity;
};

/* Probes every column's event, and starts counting. */
int pmustat_open(struct pmustat_table *table, const struct target *target, struct error *err);
void pmustat_close(struct pmustat_table *table);

void pmustat_print_header(const struct pmustat_table *table);
/* Fills the cells with what was counted since the last reading. */
void pmustat_read(struct pmustat_table *table);
void pmustat_print_rows(struct pmustat_table *table);
