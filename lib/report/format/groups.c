#include "report/format/groups.h"

#include <stdlib.h>

#include "report/format/table.h"
#include "report/profile/path.h"

struct group {
    const char *label;
    double weight[2]; /* in the profile, and in the base */
    double rank;
    u32 hottest; /* the function with the most weight of its own */
    double hottest_weight;
};

static int by_rank(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return strcmp(a->label, b->label);
}

static bool passes_through(const struct profile *profile, const struct path *path, const char *part)
{
    for (size_t level = 1; level < path->depth; level++)
        if (strstr(profile_label_of(profile, path->functions[level]), part))
            return true;
    return false;
}

/* `groups` is by function. */
static void count(const struct view *view, struct group *groups)
{
    struct paths paths = paths_of(view->profile, PATH_THREAD | PATH_TO_WAITER | PATH_BY_LABEL);
    struct intern pairs = {0};
    double *own = xcalloc(paths.count + 1, sizeof *own);
    for (const struct path *path = paths.all; path < paths.all + paths.count; path++) {
        if (view->style.focus && !passes_through(view->profile, path, view->style.focus))
            continue;
        u32 pair[] = {path->functions[0], path->functions[path->depth - 1]};
        struct group *group = &groups[pair[0]];
        double weight = own[intern_add(&pairs, pair, sizeof pair)] += path->weight;
        group->label = profile_label_of(view->profile, pair[0]);
        group->weight[0] += path->weight;
        group->weight[1] += path->base_weight;
        if (weight >= group->hottest_weight) {
            group->hottest = pair[1];
            group->hottest_weight = weight;
        }
    }
    free(own);
    intern_free(&pairs);
    paths_free(&paths);
}

/* Moves the groups to show to the front, in order, and returns their number. */
static size_t rank(const struct view *view, struct group *groups, const double wholes[2])
{
    size_t kept = 0;
    for (size_t i = 0; i < view->profile->function_count; i++) {
        struct group group = groups[i];
        double share = table_percent(group.weight[0], wholes[0]);
        double base = table_percent(group.weight[1], wholes[1]);
        group.rank = fabs(share - base);
        if (group.label && MAX(share, base) >= view->style.min_percent)
            groups[kept++] = group;
    }
    qsort(groups, kept, sizeof *groups, by_rank);
    return kept;
}

static void put_titles(struct view *view, const char *kind, int label_width)
{
    table_put_summary(view);
    table_paint(view, COLOUR_BOLD);
    table_put_title(view, "share", TABLE_SHARE_WIDTH);
    if (profile_compares(view->profile))
        table_put_title(view, "change", TABLE_SHARE_WIDTH + 1);
    table_put_weight_title(view);
    table_put_title(view, kind, -label_width);
    buf_puts(&view->out->text, "hottest function");
    table_paint(view, COLOUR_NONE);
    buf_u8(&view->out->text, '\n');
}

void groups_write(struct view *view)
{
    static const char *const kinds[] = {
        [GROUP_CONTAINER] = "container", [GROUP_PROCESS] = "process", [GROUP_THREAD] = "thread"};
    const struct profile *profile = view->profile;
    const double wholes[2] = {profile_total(profile, false), profile_total(profile, true)};
    struct buf *out = &view->out->text;
    struct group *groups = xcalloc(profile->function_count, sizeof *groups);
    count(view, groups);
    size_t ranked = rank(view, groups, wholes), shown = table_lines_shown(view, ranked);
    size_t width = strlen(kinds[profile->grouping]);
    for (size_t i = 0; i < shown; i++)
        width = MAX(width, table_columns(groups[i].label));

    if (!view->style.brief)
        put_titles(view, kinds[profile->grouping], (int)width);
    double carry = 0;
    for (const struct group *group = groups; group < groups + shown; group++) {
        table_put_share(view, group->weight[0], wholes[0]);
        if (profile_compares(profile))
            table_put_change(view, table_percent(group->weight[0], wholes[0]) -
                                       table_percent(group->weight[1], wholes[1]));
        table_put_weight(view, group->weight[0], &carry);
        buf_puts(out, group->label);
        table_put_title(view, "", (int)(width - table_columns(group->label)));
        table_put_function(out, profile_label_of(profile, group->hottest), table_room(view));
        buf_u8(out, '\n');
        output_drain(view->out);
    }
    table_put_rest(view, ranked);
    free(groups);
}
