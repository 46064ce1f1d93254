#include "report/profile/path.h"

#include <stdlib.h>

#include "stream/record.h"

bool path_has_roots(const struct profile *profile)
{
    return profile->has_threads || profile->grouping != GROUP_NONE;
}

/* How many frames at the leaf are the kernel's, if any frame is not. */
static size_t kernel_depth(const struct profile *profile, const u32 *stack, size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (profile->functions[profile->locations[stack[i]].function].kind != FRAME_KERNEL)
            return i;
    return 0;
}

/* Leaves the functions in `path`, whose bytes are u32s. */
static void path_of(const struct profile *profile, const struct profile_row *row, unsigned style,
                    struct buf *path)
{
    const struct profile_source *source = profile_source_of(profile, row);
    bool waits = source->state != STATE_RUNNING;
    size_t depth;
    const u32 *stack = profile_stack(profile, row->stack, &depth);
    size_t leaf = waits && (style & PATH_TO_WAITER) ? kernel_depth(profile, stack, depth) : 0;

    path->size = 0;
    u32 *first = (u32 *)(void *)buf_extend(path, (depth + 3) * sizeof(u32)), *next = first;
    if (style & PATH_ORIGIN)
        *next++ = profile->traces[source->trace].label;
    /* Beside real threads, a folded stack's root is taken for its thread's name. */
    if (source->is_folded && profile->has_threads && depth > 1)
        depth--;
    if ((style & PATH_THREAD) && path_has_roots(profile))
        *next++ = source->root_label;
    for (size_t i = depth; i > leaf; i--)
        *next++ = profile->locations[stack[i - 1]].function;
    if (waits && (style & PATH_MARKER) && strcmp(source->event, EVENT_LOCKED) != 0)
        *next++ = profile->wait_markers[source->state];
    path->size = (size_t)(next - first) * sizeof(u32);

    if (style & PATH_BY_LABEL)
        for (u32 *at = first; at < next; at++)
            *at = profile->functions[*at].namesake;
}

static void reverse(u32 *functions, size_t depth)
{
    for (size_t i = 0; i < depth / 2; i++) {
        u32 kept = functions[i];
        functions[i] = functions[depth - 1 - i];
        functions[depth - 1 - i] = kept;
    }
}

struct paths paths_of(const struct profile *profile, unsigned style)
{
    struct paths paths = {.of_row = xcalloc(profile->row_count + 1, sizeof(u32)),
                          .all = xcalloc(profile->row_count + 1, sizeof(struct path))};
    struct buf functions = {0};
    for (u32 i = 0; i < profile->row_count; i++) {
        const struct profile_row *row = &profile->rows[i];
        if (!row->amount &&
            !((style & PATH_ALTERNATIVES) && profile_source_of(profile, row)->alternative))
            continue;
        path_of(profile, row, style, &functions);
        size_t depth = functions.size / sizeof(u32);
        if (style & PATH_LEAF_FIRST)
            reverse((u32 *)(void *)functions.data, depth);
        u32 id = paths.of_row[i] = intern_add(&paths.table, functions.data, functions.size);
        struct path *path = &paths.all[id];
        if (id == paths.count)
            *path = (struct path){(const void *)intern_get(&paths.table, id), depth, id, 0, 0};
        paths.count = paths.table.count;
        *(profile_in_base(profile, row) ? &path->base_weight : &path->weight) +=
            profile_weight(profile, row);
    }
    buf_free(&functions);
    return paths;
}

size_t path_shared_depth(const struct path *a, const struct path *b)
{
    size_t depth = 0;
    while (depth < MIN(a->depth, b->depth) && a->functions[depth] == b->functions[depth])
        depth++;
    return depth;
}

static int by_prefix(const void *left, const void *right)
{
    const struct path *a = left, *b = right;
    size_t shared = path_shared_depth(a, b);
    if (shared == a->depth || shared == b->depth)
        return (a->depth > b->depth) - (a->depth < b->depth);
    return a->functions[shared] < b->functions[shared] ? -1 : 1;
}

void path_sort_by_prefix(struct path *paths, size_t count)
{
    qsort(paths, count, sizeof *paths, by_prefix);
}

void paths_free(struct paths *paths)
{
    intern_free(&paths->table);
    free(paths->all);
    free(paths->of_row);
    *paths = (struct paths){0};
}
