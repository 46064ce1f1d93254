/* Prints the table as CSV. Every cell is a number or empty, so that any spreadsheet reads it. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/notes.h"
#include "base/text.h"
#include "record/count/pmustat.h"

/* The clocks of a hybrid CPU's two counters never add up exactly. */
#define WHOLE_SHARE 0.995

static void print_text(const char *text)
{
    if (!strpbrk(text, ",\"\r\n")) {
        fputs(text, stdout);
        return;
    }
    putchar('"');
    for (; *text; text++) {
        if (*text == '"')
            putchar('"');
        putchar(*text);
    }
    putchar('"');
}

/* A container chooses its own name. */
static void print_clean(const char *text)
{
    struct buf clean = {0};
    text_clean(&clean, text);
    print_text(buf_cstr(&clean));
    buf_free(&clean);
}

static void describe_column(const struct pmustat_column *column)
{
    const struct pmu_probe *probe = &column->probe;
    if (probe->event.unit[0])
        msg_note("'%s' is in %s", column->name, probe->event.unit);
    /* A clock counts the kernel's time whatever it is told. */
    if (probe->user_only && !strstr(probe->event.encoding, "-clock")) {
        char *cause =
            xformat("'%s' is counted in user space only: %s", column->name, probe->why.text);
        note_problem(pmu_status_name(PMU_PARANOID), cause, probe->why.fix);
        free(cause);
    }
}

void pmustat_print_header(const struct pmustat_table *table)
{
    fputs("timestamp,target,socket,cpu", stdout);
    for (size_t i = 0; i < table->column_count; i++) {
        describe_column(&table->columns[i]);
        putchar(',');
        print_text(table->columns[i].name);
    }
    putchar('\n');
}

static void flag_multiplexing(struct pmustat_column *column, double share)
{
    if (column->flagged)
        return;
    column->flagged = true;
    char *cause = xformat("'%s' was multiplexed, and had a counter %.0f%% of an interval: values "
                          "with an exponent are scaled estimates, and empty ones were not counted",
                          column->name, 100 * share);
    note_problem("multiplexed", cause, "count fewer hardware events at once");
    free(cause);
}

static void print_value(struct pmustat_column *column, const struct pmustat_totals *totals)
{
    double scale = column->probe.event.scale;
    double share = totals->enabled ? (double)totals->running / (double)totals->enabled : 1;
    if (share < WHOLE_SHARE && column->probe.event.parts[0].attr.type != PERF_TYPE_SOFTWARE) {
        flag_multiplexing(column, share);
        if (totals->running)
            printf("%.3e", (double)totals->count * scale / share);
    } else if (scale == 1) {
        printf("%llu", (unsigned long long)totals->count);
    } else {
        printf("%.6f", (double)totals->count * scale);
    }
}

void pmustat_print_rows(struct pmustat_table *table, struct timespec now)
{
    for (size_t i = 0; i < table->row_count; i++) {
        const struct pmustat_row *row = &table->rows[i];
        printf("%lld.%03ld,", (long long)now.tv_sec, now.tv_nsec / (long)NS_PER_MS);
        print_clean(row->target);
        if (row->cpu < 0)
            fputs(",,", stdout);
        else
            printf(",%d,%d", row->socket, row->cpu);
        for (size_t j = 0; j < table->column_count; j++) {
            const struct pmustat_cell *cell = &table->cells[i * table->column_count + j];
            putchar(',');
            if (cell->used)
                print_value(&table->columns[j], &cell->interval);
        }
        putchar('\n');
    }
}
