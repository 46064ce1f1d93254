/* The table that pmustat prints each interval: a column for each event, and a row for each process
 * or CPU. A cell adds up several counters: threads, kinds of core, or uncore boxes. */
#pragma once

#include "os/target.h"
#include "record/pmu/probe.h"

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
    u64 credit; /* for the next reading */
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

/* Probes every column's event. */
int pmustat_probe(struct pmustat_table *table, struct error *err);

enum pmustat_layout {
    PMUSTAT_ALL_ROWS,
    PMUSTAT_ONE_ROW,      /* without the events of a package */
    PMUSTAT_PACKAGE_ROWS, /* only those */
};

/* Starts counting a target. */
int pmustat_add(struct pmustat_table *table, const struct target *target,
                enum pmustat_layout layout, struct error *err);
/* Adds CPU time that passed before it was counted to the first row's clocks. */
void pmustat_credit_clocks(struct pmustat_table *table, u64 ns);
/* Frees all but the columns. */
void pmustat_close_counters(struct pmustat_table *table);
void pmustat_close(struct pmustat_table *table);

void pmustat_print_header(const struct pmustat_table *table);
/* Fills the cells with what was counted since the last reading. */
void pmustat_read(struct pmustat_table *table);
void pmustat_print_rows(struct pmustat_table *table, struct timespec now);

/* Zero but for the first three, of which it borrows two. */
struct pmustat_joiners {
    const struct pmustat_table *shared; /* for its columns */
    const struct target *target;        /* the names, or where to look for containers */
    bool of_containers;
    struct pmustat_joiner *items;
    size_t count, capacity;
    bool begun;
    u64 searched_at, next_search;
};

/* Starts counting those that are new, if `next_search` has come. Only the first call can fail. */
int pmustat_joiners_search(struct pmustat_joiners *joiners, struct error *err);
void pmustat_joiners_read(struct pmustat_joiners *joiners);
void pmustat_joiners_print(struct pmustat_joiners *joiners, struct timespec now);
void pmustat_joiners_free(struct pmustat_joiners *joiners);
