#include "report/live/tables.h"

#include <math.h>
#include <time.h>

#include "base/text.h"
#include "report/format/table.h"

enum {
    TITLE_LINES = 2, /* with the empty one before */
    FIGURES_COLUMNS = 20,
    DETAIL_COLUMNS_MAX = 32,
    NAME_COLUMNS_LEAST = 30,
};

#define BOLD "\033[1m"
#define MARKED "\033[7m"

void tables_fit(struct tables *tables, size_t height)
{
    /* Containers get a fifth at most, processes a third of the rest, and functions the remainder.
     */
    static const size_t parts[RANKED_KINDS] = {5, 3, 1};
    size_t left = saturating_less(height, 1);
    for (size_t kind = 0; kind < RANKED_KINDS; kind++) {
        size_t room = saturating_less(left, TITLE_LINES);
        tables->shown[kind] =
            MIN(tables->ranking->lines[kind].count, (room + parts[kind] - 1) / parts[kind]);
        left -= tables->shown[kind] ? tables->shown[kind] + TITLE_LINES : 0;
    }
    size_t all = tables->shown[0] + tables->shown[1] + tables->shown[2];
    tables->cursor = MIN(tables->cursor, saturating_less(all, 1));
}

const struct rank_line *tables_chosen(const struct tables *tables, enum ranked *kind)
{
    size_t place = tables->cursor;
    for (*kind = 0; *kind < RANKED_KINDS; place -= tables->shown[(*kind)++])
        if (place < tables->shown[*kind])
            return &tables->ranking->lines[*kind].items[place];
    return NULL;
}

void tables_put_line(const struct tables *tables, const char *style, const char *text,
                     struct buf *out)
{
    bool styled = tables->on_screen && style;
    size_t used = 0;
    buf_puts(out, styled ? style : "");
    for (const char *next = text; *next; text = next) {
        char character[5] = "";
        utf8_next(&next);
        memcpy(character, text, (size_t)(next - text));
        used += table_columns(character);
        if (tables->width && used > tables->width)
            break;
        buf_puts(out, character);
    }
    buf_puts(out, styled ? "\033[m\n" : "\n");
}

static double length_of(const struct tables *tables)
{
    return (double)MAX(tables->latest->until - tables->latest->from, 1);
}

static void put_heading(const struct tables *tables, struct buf *out)
{
    const struct ranking *ranking = tables->ranking;
    time_t seconds = (time_t)(wall_clock_at(tables->latest->until) / NS_PER_SECOND);
    char clock[16];
    struct buf line = {0};
    strftime(clock, sizeof clock, "%T", localtime_r(&seconds, &(struct tm){0}));
    buf_printf(&line, "%s  %.1f s  %.0f%% CPU sampled", clock, length_of(tables) / NS_PER_SECOND,
               100 * ranking->ns / length_of(tables));
    if (!isnan(tables->kernel_cores))
        buf_printf(&line, ", about %.0f%% by the kernel's accounts", 100 * tables->kernel_cores);
    tables_put_line(tables, NULL, buf_cstr(&line), out);
    buf_free(&line);
}

static void put_padded(struct buf *line, const char *text, size_t width)
{
    size_t used = table_put_fitted(line, text, width);
    buf_printf(line, "%*s", (int)(saturating_less(width, used) + TABLE_GAP), "");
}

/* A narrow screen keeps its room for the names. */
static size_t detail_width(const struct tables *tables, enum ranked kind, const char *title)
{
    const struct rank_line *lines = tables->ranking->lines[kind].items;
    size_t width = 0, room = tables->width
                                 ? saturating_less(tables->width,
                                                   FIGURES_COLUMNS + NAME_COLUMNS_LEAST + TABLE_GAP)
                                 : SIZE_MAX;
    for (size_t i = 0; i < tables->shown[kind]; i++)
        width = lines[i].detail ? MAX(MAX(width, strlen(title)), table_columns(lines[i].detail))
                                : width;
    return room < strlen(title)
               ? 0
               : MIN(MIN(width, room), tables->width ? DETAIL_COLUMNS_MAX : SIZE_MAX);
}

static void put_table(const struct tables *tables, enum ranked kind, size_t first, struct buf *out)
{
    static const struct {
        const char *now, *total, *detail, *name;
    } titles[RANKED_KINDS] = {{"cpu", "time", "", "container"},
                              {"cpu", "time", "container", "process"},
                              {"self", "total", "module", "function"}};
    const struct ranking *ranking = tables->ranking;
    size_t details = detail_width(tables, kind, titles[kind].detail);
    size_t room =
        tables->width
            ? saturating_less(tables->width, FIGURES_COLUMNS + (details ? details + TABLE_GAP : 0))
            : SIZE_MAX;
    struct buf text = {0};
    buf_printf(&text, "%7s  %9s  ", titles[kind].now, titles[kind].total);
    if (details)
        put_padded(&text, titles[kind].detail, details);
    buf_puts(&text, titles[kind].name);
    buf_u8(out, '\n');
    tables_put_line(tables, BOLD, buf_cstr(&text), out);
    for (size_t i = 0; i < tables->shown[kind]; i++) {
        const struct rank_line *line = &ranking->lines[kind].items[i];
        text.size = 0;
        if (kind == RANKED_FUNCTIONS)
            buf_printf(&text, "%6.1f%%  %8.1f%%  ", table_percent(line->ns, ranking->shown_ns),
                       table_percent(line->total_ns, ranking->shown_ns));
        else
            buf_printf(&text, "%6.1f%%  %8.2fs  ", table_percent(line->ns, length_of(tables)),
                       line->total_ns / NS_PER_SECOND);
        if (details)
            put_padded(&text, line->detail ? line->detail : "-", details);
        table_put_function(&text, line->label, room);
        tables_put_line(tables, first + i == tables->cursor ? MARKED : NULL, buf_cstr(&text), out);
    }
    buf_free(&text);
}

void tables_write(const struct tables *tables, struct buf *out)
{
    size_t first = 0;
    put_heading(tables, out);
    for (size_t kind = 0; kind < RANKED_KINDS; first += tables->shown[kind++])
        if (tables->shown[kind])
            put_table(tables, kind, first, out);
}
