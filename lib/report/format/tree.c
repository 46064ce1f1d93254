/* The call tree, from the threads down to the leaves or from the leaves up to their callers. */
#include <stdlib.h>

#include "report/format/table.h"
#include "report/profile/path.h"

/* The paths that share their first `level` + 1 functions. */
struct node {
    const struct path *paths;
    size_t count;
    size_t level;
    double weight;
    double base_weight;
    double self; /* of the paths that end here */
};

struct tree {
    struct view *view;
    double whole;
    double base_whole;
    u64 lines;
    struct buf indent;
};

static double share_of(const struct tree *tree, const struct node *node)
{
    return MAX(table_percent(node->weight, tree->whole),
               table_percent(node->base_weight, tree->base_whole));
}

static int by_weight(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->paths < b->paths ? -1 : 1;
}

/* The nodes at `level` that are heavy enough to show, heaviest first. The caller frees them. */
static struct node *split(const struct tree *tree, const struct path *paths, size_t count,
                          size_t level, size_t *found)
{
    struct node *nodes = NULL;
    size_t capacity = 0;
    *found = 0;
    GROW(nodes, capacity, 1);
    for (const struct path *at = paths, *end = paths + count; at < end;) {
        if (at->depth <= level) {
            at++;
            continue;
        }
        struct node node = {.paths = at, .level = level};
        for (; at < end && at->functions[level] == node.paths->functions[level]; at++) {
            node.count++;
            node.weight += at->weight;
            node.base_weight += at->base_weight;
            node.self += at->depth == level + 1 ? at->weight : 0;
        }
        if (share_of(tree, &node) < tree->view->style.min_percent)
            continue;
        GROW(nodes, capacity, *found + 1);
        nodes[(*found)++] = node;
    }
    qsort(nodes, *found, sizeof *nodes, by_weight);
    return nodes;
}

/* There is no column for modules, and many scripts have a function "main". */
static void put_function(struct view *view, u32 id)
{
    const struct profile_function *function = &view->profile->functions[id];
    const char *label = function->short_label ? function->short_label : function->label;
    char *placed = function->short_label && !function->line
                       ? xformat("%s (%s)", label, function->module)
                       : NULL;
    table_put_function(&view->out->text, placed ? placed : label, table_room(view));
    free(placed);
}

static void put_node(struct tree *tree, const struct node *node, const char *branch)
{
    struct view *view = tree->view;
    struct buf *out = &view->out->text;
    table_put_share(view, node->weight, tree->whole);
    if (profile_compares(view->profile))
        table_put_change(view, table_percent(node->weight, tree->whole) -
                                   table_percent(node->base_weight, tree->base_whole));
    else if (!view->style.callers)
        table_put_share(view, node->self, tree->whole);
    if (profile_compares(view->profile))
        table_put_difference(view, node->weight - node->base_weight);
    else
        table_put_weight(view, node->weight, &(double){0});

    /* Deep in the tree the indent gives way to the name. */
    size_t shown = MIN(tree->indent.size, table_room(view) / 2);
    table_paint(view, COLOUR_DIM);
    buf_puts(out, buf_cstr(&tree->indent) + tree->indent.size - shown);
    buf_puts(out, branch);
    table_paint(view, COLOUR_NONE);
    put_function(view, node->paths->functions[node->level]);
    buf_u8(out, '\n');
}

static bool has_room(const struct tree *tree)
{
    u64 limit = tree->view->style.limit;
    return (!limit || tree->lines < limit) && output_drain(tree->view->out);
}

/* An only child stands right below its parent, so a long chain does not run off the screen. */
static void put_branch(struct tree *tree, struct node node, const char *branch, const char *below)
{
    size_t outer = tree->indent.size, count = 1;
    struct node *children = NULL;
    while (count == 1 && has_room(tree)) {
        put_node(tree, &node, branch);
        tree->lines++;
        buf_puts(&tree->indent, below);
        branch = below = "";
        free(children);
        children = split(tree, node.paths, node.count, node.level + 1, &count);
        node = count ? children[0] : node;
    }
    for (size_t i = 0; count > 1 && i < count; i++)
        put_branch(tree, children[i], i + 1 < count ? "|- " : "`- ", i + 1 < count ? "|  " : "   ");
    free(children);
    tree->indent.size = outer;
}

/* Makes each path begin at its first function that matches, and drops the paths that have none. */
static size_t focus_on(const struct profile *profile, const char *part, struct path *paths,
                       size_t count)
{
    bool *matches = xcalloc(profile->function_count, sizeof *matches);
    for (size_t i = 0; i < profile->function_count; i++)
        matches[i] = profile->functions[i].kind != FRAME_LABEL &&
                     strstr(profile->functions[i].label, part) != NULL;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct path path = paths[i];
        for (; path.depth && !matches[path.functions[0]]; path.depth--)
            path.functions++;
        if (path.depth)
            paths[kept++] = path;
    }
    free(matches);
    return kept;
}

static void put_titles(struct view *view)
{
    const struct profile *profile = view->profile;
    table_put_summary(view);
    table_paint(view, COLOUR_BOLD);
    table_put_title(view, view->style.callers ? "share" : "total", TABLE_SHARE_WIDTH);
    if (profile_compares(profile)) {
        table_put_title(view, "change", TABLE_SHARE_WIDTH + 1);
        table_put_difference_title(view);
    } else {
        if (!view->style.callers)
            table_put_title(view, "self", TABLE_SHARE_WIDTH);
        table_put_weight_title(view);
    }
    buf_puts(&view->out->text,
             view->style.callers ? "function, then its callers" : "function, then its callees");
    table_paint(view, COLOUR_NONE);
    buf_u8(&view->out->text, '\n');
}

static void write_tree(struct view *view)
{
    const struct profile *profile = view->profile;
    struct tree tree = {.view = view,
                        .whole = profile_total(profile, false),
                        .base_whole = profile_total(profile, true)};
    unsigned style = PATH_THREAD | PATH_MARKER | PATH_BY_LABEL;
    style |= profile_sums(profile) && !profile_compares(profile) ? PATH_ORIGIN : 0;
    style |= view->style.callers ? PATH_LEAF_FIRST | PATH_TO_WAITER : 0;
    struct paths paths = paths_of(profile, style);
    size_t count = paths.count;
    if (view->style.focus)
        count = focus_on(profile, view->style.focus, paths.all, count);
    path_sort_by_prefix(paths.all, count);

    if (!view->style.brief)
        put_titles(view);
    struct node *roots = split(&tree, paths.all, count, 0, &count);
    for (size_t i = 0; i < count; i++)
        put_branch(&tree, roots[i], "", "  ");
    free(roots);
    buf_free(&tree.indent);
    paths_free(&paths);
}

const struct format format_tree = {
    .name = "tree",
    .summary = "the call tree",
    .traits = FORMAT_SCRIPT_FRAMES | FORMAT_COMPARES | FORMAT_GROUPS | FORMAT_TABLE | FORMAT_TREE,
    .min_percent = 0.5,
    .write = write_tree,
};
