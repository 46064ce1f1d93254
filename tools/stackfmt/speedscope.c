/* speedscope's JSON: one sampled profile per thread, heaviest first. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "format.h"
#include "profile/path.h"

struct item {
    u64 thread_weight;
    u32 thread;
    u32 row;
};

static int by_thread(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    if (a->thread_weight != b->thread_weight)
        return a->thread_weight > b->thread_weight ? -1 : 1;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return a->row < b->row ? -1 : 1;
}

/* The rows that have weight, thread by thread. The caller frees them. */
static struct item *sort_rows(const struct profile *profile, size_t *count)
{
    struct item *items = xcalloc(profile->row_count + 1, sizeof *items);
    u64 *weights = xcalloc(profile->source_count + 1, sizeof *weights);
    struct intern threads = {0};
    *count = 0;
    for (u32 i = 0; i < profile->row_count; i++) {
        const struct profile_source *source = profile_source_of(profile, &profile->rows[i]);
        u32 key[] = {source->trace, source->process, (u32)source->tid, source->thread_label};
        u32 thread = intern_add(&threads, key, sizeof key);
        weights[thread] += profile->rows[i].weight;
        if (profile->rows[i].weight)
            items[(*count)++] = (struct item){0, thread, i};
    }
    for (size_t i = 0; i < *count; i++)
        items[i].thread_weight = weights[items[i].thread];
    qsort(items, *count, sizeof *items, by_thread);
    intern_free(&threads);
    free(weights);
    return items;
}

static void put_frames(struct view *view)
{
    struct buf *out = &view->out->text;
    for (size_t i = 0; i < view->profile->function_count && output_drain(view->out); i++) {
        const struct profile_function *function = &view->profile->functions[i];
        buf_puts(out, i ? ",\n{\"name\":" : "\n{\"name\":");
        text_json(out, function->label);
        buf_puts(out, ",\"file\":");
        text_json(out, function->file ? function->file : function->module);
        if (function->file)
            buf_printf(out, ",\"line\":%u", function->line);
        buf_u8(out, '}');
    }
}

static void put_thread(struct view *view, const struct paths *paths, const struct item *items,
                       size_t count)
{
    const struct profile *profile = view->profile;
    const struct profile_source *source = profile_source_of(profile, &profile->rows[items->row]);
    struct buf *out = &view->out->text, name = {0};
    if (profile_sums(profile))
        buf_printf(&name, "%s: ", profile_label_of(profile, profile->traces[source->trace].label));
    buf_printf(&name, "%s %d/%d", profile_label_of(profile, source->thread_label), source->pid,
               source->tid);
    buf_puts(out, "\n{\"type\":\"sampled\",\"name\":");
    text_json(out, buf_cstr(&name));
    buf_free(&name);
    buf_printf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[",
               profile->timed ? "microseconds" : "none", items->thread_weight);
    for (size_t i = 0; i < count && output_drain(view->out); i++) {
        const struct path *path = &paths->all[paths->of_row[items[i].row]];
        buf_puts(out, i ? ",\n[" : "\n[");
        for (size_t level = 0; level < path->depth; level++) {
            buf_decimal(out, path->functions[level]);
            buf_u8(out, level + 1 < path->depth ? ',' : ']');
        }
    }
    buf_puts(out, "],\n\"weights\":[");
    for (size_t i = 0; i < count; i++) {
        buf_decimal(out, profile->rows[items[i].row].weight);
        buf_u8(out, i + 1 < count ? ',' : ']');
    }
    buf_u8(out, '}');
}

void format_speedscope(struct view *view)
{
    const struct profile *profile = view->profile;
    struct buf *out = &view->out->text;
    buf_puts(out,
             "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
             "\"exporter\":\"perfpipe@" PERFPIPE_VERSION "\",\"activeProfileIndex\":0,\"name\":");
    text_json(out, profile_label_of(profile, profile->traces[0].label));
    buf_puts(out, ",\n\"shared\":{\"frames\":[");
    put_frames(view);
    buf_puts(out, "]},\n\"profiles\":[");

    size_t count;
    struct item *items = sort_rows(profile, &count);
    struct paths paths = paths_of(profile, PATH_MARKER);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && items[end].thread == items[first].thread)
            end++;
        buf_puts(out, first ? "," : "");
        put_thread(view, &paths, items + first, end - first);
    }
    buf_puts(out, "]}\n");
    paths_free(&paths);
    free(items);
}
