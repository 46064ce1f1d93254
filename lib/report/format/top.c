/* The table of functions, by their own weight and with their callees'. */
#include <math.h>
#include <stdlib.h>

#include "report/format/groups.h"
#include "report/format/table.h"
#include "report/profile/path.h"

enum {
    MODULE_COLUMNS_MAX = 32
};

struct tally {
    const struct profile_function *function;
    double self[2]; /* in the profile, and in the base */
    double total[2];
    double by_state[STATE_COUNT]; /* parts of self[0] */
    u32 last_path;                /* so that recursion counts once; an id + 1 */
    double rank[2];
};

static int by_rank(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    for (size_t i = 0; i < COUNT_OF(a->rank); i++)
        if (a->rank[i] != b->rank[i])
            return a->rank[i] > b->rank[i] ? -1 : 1;
    int order = strcmp(a->function->label, b->function->label);
    return order ? order : strcmp(a->function->module, b->function->module);
}

static void count(const struct profile *profile, struct tally *tallies)
{
    /* Two builds, or two runs of a JIT, differ in their modules' names but not in their work. */
    unsigned style = PATH_TO_WAITER | (profile->trace_count > 1 ? PATH_BY_LABEL : 0);
    struct paths paths = paths_of(profile, style);
    for (u32 id = 0; id < paths.count; id++) {
        const struct path *path = &paths.all[id];
        for (size_t level = 0; level < path->depth; level++) {
            struct tally *tally = &tallies[path->functions[level]];
            if (tally->last_path == id + 1)
                continue;
            tally->last_path = id + 1;
            tally->total[0] += path->weight;
            tally->total[1] += path->base_weight;
        }
    }
    for (size_t i = 0; i < profile->row_count; i++) {
        const struct profile_row *row = &profile->rows[i];
        if (!row->amount)
            continue;
        const struct path *path = &paths.all[paths.of_row[i]];
        struct tally *leaf = &tallies[path->functions[path->depth - 1]];
        bool base = profile_in_base(profile, row);
        leaf->self[base] += profile_weight(profile, row);
        leaf->by_state[profile_source_of(profile, row)->state] +=
            base ? 0 : profile_weight(profile, row);
    }
    paths_free(&paths);
}

static double change(const double weights[2], const double wholes[2])
{
    return table_percent(weights[0], wholes[0]) - table_percent(weights[1], wholes[1]);
}

/* Moves the functions to show to the front, in order, and returns their number. */
static size_t rank(const struct view *view, struct tally *tallies, const double wholes[2])
{
    const struct profile *profile = view->profile;
    const struct view_style *style = &view->style;
    size_t kept = 0;
    for (size_t i = 0; i < profile->function_count; i++) {
        struct tally tally = tallies[i];
        tally.function = &profile->functions[i];
        if (tally.total[0] + tally.total[1] == 0 ||
            (style->focus && !strstr(tally.function->label, style->focus)) ||
            MAX(table_percent(tally.total[0], wholes[0]),
                table_percent(tally.total[1], wholes[1])) < style->min_percent)
            continue;
        tally.rank[style->by_total] = fabs(change(tally.self, wholes));
        tally.rank[!style->by_total] = fabs(change(tally.total, wholes));
        tallies[kept++] = tally;
    }
    qsort(tallies, kept, sizeof *tallies, by_rank);
    return kept;
}

static void put_titles(struct view *view, int module_width)
{
    const struct profile *profile = view->profile;
    table_put_summary(view);
    table_paint(view, COLOUR_BOLD);
    if (profile_compares(profile)) {
        table_put_title(view, "change", TABLE_SHARE_WIDTH + 1);
        table_put_title(view, "base", TABLE_SHARE_WIDTH);
        table_put_title(view, "self", TABLE_SHARE_WIDTH);
        table_put_title(view, "in total", TABLE_SHARE_WIDTH + 1);
        table_put_difference_title(view);
    } else {
        table_put_title(view, "self", TABLE_SHARE_WIDTH);
        table_put_title(view, "total", TABLE_SHARE_WIDTH);
        table_put_weight_title(view);
        if (profile->has_waits)
            table_put_title(view, "mostly", -(int)strlen("runnable"));
    }
    table_put_title(view, "module", -module_width);
    buf_puts(&view->out->text, "function");
    table_paint(view, COLOUR_NONE);
    buf_u8(&view->out->text, '\n');
}

static const char *main_state(const struct tally *tally)
{
    size_t most = STATE_RUNNING;
    for (size_t state = 0; state < STATE_COUNT; state++)
        most = tally->by_state[state] > tally->by_state[most] ? state : most;
    return tally->self[0] > 0 ? thread_state_name((enum thread_state)most) : "-";
}

static void put_line(struct view *view, const struct tally *tally, const double wholes[2],
                     size_t module_width, double *carry)
{
    const struct profile *profile = view->profile;
    struct buf *out = &view->out->text;
    if (wholes[1] > 0) {
        table_put_change(view, change(tally->self, wholes));
        table_put_share(view, tally->self[1], wholes[1]);
        table_put_share(view, tally->self[0], wholes[0]);
        table_put_change(view, change(tally->total, wholes));
        table_put_difference(view, tally->self[0] - tally->self[1]);
    } else {
        table_put_share(view, tally->self[0], wholes[0]);
        table_put_share(view, tally->total[0], wholes[0]);
        table_put_weight(view, tally->self[0], carry);
        if (profile->has_waits)
            table_put_title(view, main_state(tally), -(int)strlen("runnable"));
    }
    table_paint(view, COLOUR_DIM);
    size_t used =
        table_put_fitted(out, tally->function->module, view->style.width ? module_width : SIZE_MAX);
    table_paint(view, COLOUR_NONE);
    table_put_title(view, "", (int)(MAX(module_width, used) - used));
    const char *shortened = tally->function->short_label;
    table_put_function(out, shortened ? shortened : tally->function->label, table_room(view));
    buf_u8(out, '\n');
}

static void write_functions(struct view *view)
{
    const struct profile *profile = view->profile;
    const double wholes[2] = {profile_total(profile, false), profile_total(profile, true)};
    struct tally *tallies = xcalloc(profile->function_count, sizeof *tallies);
    count(profile, tallies);
    size_t ranked = rank(view, tallies, wholes);
    size_t shown = table_lines_shown(view, ranked);

    size_t module_width = strlen("module");
    for (size_t i = 0; i < shown; i++)
        module_width = MAX(module_width, table_columns(tallies[i].function->module));
    module_width =
        MIN(module_width, view->style.width ? view->style.width / 5 : MODULE_COLUMNS_MAX);

    if (!view->style.brief)
        put_titles(view, (int)module_width);
    double carry = 0;
    for (size_t i = 0; i < shown && output_drain(view->out); i++)
        put_line(view, &tallies[i], wholes, module_width, &carry);
    table_put_rest(view, ranked);
    free(tallies);
}

static void write_top(struct view *view)
{
    if (view->profile->grouping == GROUP_NONE)
        write_functions(view);
    else
        groups_write(view);
}

const struct format format_top = {
    .name = "top",
    .summary = "functions, by their own time and with their callees'",
    .traits =
        FORMAT_SCRIPT_FRAMES | FORMAT_COMPARES | FORMAT_GROUPS | FORMAT_TABLE | FORMAT_FILLS_SCREEN,
    .write = write_top,
};
