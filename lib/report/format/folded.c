/* One line per stack, heaviest first, as flamegraph.pl reads it. */
#include <stdlib.h>

#include "report/format/format.h"
#include "report/profile/path.h"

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

static int by_leaf(const void *left, const void *right)
{
    const struct path *a = left, *b = right;
    u32 one = a->functions[a->depth - 1], other = b->functions[b->depth - 1];
    if (one != other)
        return one < other ? -1 : 1;
    return a->id < b->id ? -1 : 1;
}

/* Weights become whole numbers with the same total, and each leaf's stays within 1 of the truth. */
static void round_weights(struct paths *paths)
{
    bool whole = true;
    for (const struct path *path = paths->all; path < paths->all + paths->count; path++)
        whole &=
            path->weight == floor(path->weight) && path->base_weight == floor(path->base_weight);
    if (whole)
        return;
    qsort(paths->all, paths->count, sizeof *paths->all, by_leaf);
    double carry = 0, base_carry = 0;
    for (struct path *path = paths->all; path < paths->all + paths->count; path++) {
        path->weight = (double)round_carrying(path->weight, &carry);
        path->base_weight = (double)round_carrying(path->base_weight, &base_carry);
    }
}

static void put_weight(struct buf *out, double weight)
{
    if (weight == floor(weight)) {
        buf_decimal(out, rounded(weight));
        return;
    }
    /* A double holds 15 digits, and flamegraph.pl takes no exponent. */
    buf_printf(out, "%.*f", (int)fmax(14 - floor(log10(weight)), 1), weight);
    while (out->data[out->size - 1] == '0')
        out->size--;
    out->size -= out->data[out->size - 1] == '.';
}

static void write_folded(struct view *view)
{
    const struct profile *profile = view->profile;
    struct buf *text = &view->out->text, labels = {0};
    bool compares = profile_compares(profile);
    unsigned origin = profile_sums(profile) && !compares ? PATH_ORIGIN : 0;
    struct paths paths = paths_of(profile, origin | PATH_THREAD | PATH_MARKER | PATH_BY_LABEL);
    size_t *starts = spell_labels(profile, &labels);
    const char *spelled = buf_cstr(&labels);

    if (!profile->has_fractions)
        round_weights(&paths);
    qsort(paths.all, paths.count, sizeof *paths.all, by_weight);
    for (size_t i = 0; i < paths.count && output_drain(view->out); i++) {
        const struct path *path = &paths.all[i];
        if (path->weight + path->base_weight == 0)
            continue;
        for (size_t level = 0; level < path->depth; level++) {
            const size_t *start = &starts[path->functions[level]];
            buf_add(text, spelled + start[0], start[1] - start[0]);
        }
        text->data[text->size - 1] = ' ';
        if (compares) {
            put_weight(text, path->base_weight);
            buf_u8(text, ' ');
        }
        put_weight(text, path->weight);
        buf_u8(text, '\n');
    }
    free(starts);
    buf_free(&labels);
    paths_free(&paths);
}

const struct format format_folded = {
    .name = "folded",
    .summary = "one line for each stack, for flamegraph.pl and scripts",
    .extensions = {".folded"},
    .traits = FORMAT_COMPARES | FORMAT_GROUPS | FORMAT_PLAIN_NAMES,
    .write = write_folded,
};
