/* One line per stack, heaviest first, as flamegraph.pl reads it. */
#include <stdlib.h>

#include "format.h"
#include "profile/path.h"

static int by_weight(const void *left, const void *right)
{
    const struct path *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

/* Gives each function's label as a line has it, followed by ';'. The caller frees the offsets. */
static size_t *spell_labels(const struct profile *profile, struct buf *labels)
{
    size_t *starts = xcalloc(profile->function_count + 1, sizeof *starts);
    for (size_t i = 0; i < profile->function_count; i++) {
        buf_puts(labels, profile->functions[i].label);
        for (size_t at = starts[i]; at < labels->size; at++)
            if (labels->data[at] == ';')
                labels->data[at] = ':';
        buf_u8(labels, ';');
        starts[i + 1] = labels->size;
    }
    return starts;
}

void format_folded(struct view *view)
{
    const struct profile *profile = view->profile;
    struct buf *text = &view->out->text, labels = {0};
    bool compares = profile_compares(profile);
    unsigned origin = profile_sums(profile) && !compares ? PATH_ORIGIN : 0;
    struct paths paths = paths_of(profile, origin | PATH_THREAD | PATH_MARKER | PATH_BY_LABEL);
    size_t *starts = spell_labels(profile, &labels);
    const char *spelled = buf_cstr(&labels);

    qsort(paths.all, paths.count, sizeof *paths.all, by_weight);
    for (size_t i = 0; i < paths.count && output_drain(view->out); i++) {
        const struct path *path = &paths.all[i];
        for (size_t level = 0; level < path->depth; level++) {
            const size_t *start = &starts[path->functions[level]];
            buf_add(text, spelled + start[0], start[1] - start[0]);
        }
        text->data[text->size - 1] = ' ';
        if (compares) {
            buf_decimal(text, path->base_weight);
            buf_u8(text, ' ');
        }
        buf_decimal(text, path->weight);
        buf_u8(text, '\n');
    }
    free(starts);
    buf_free(&labels);
    paths_free(&paths);
}
