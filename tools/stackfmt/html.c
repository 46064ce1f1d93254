/* The viewer from share/viewer, with the profile inside it. share/viewer/data.js reads this. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "format.h"
#include "profile/path.h"
#include "viewer_page.h"

#define DATA_MARK "@PROFILE@"

/* Five bits a digit, the lowest first; the upper half of the alphabet says that more follow. */
static void put_packed(struct buf *out, u64 value)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; value >= 32; value >>= 5)
        buf_u8(out, (u8)digits[32 | (value & 31)]);
    buf_u8(out, (u8)digits[value]);
}

static void put_traces(struct buf *out, const struct profile *profile)
{
    buf_puts(out, "\"traces\":[");
    for (size_t i = 0; i < profile->trace_count; i++) {
        const struct profile_trace *trace = &profile->traces[i];
        buf_printf(
            out, "%s{\"label\":%u,\"base\":%s,\"seconds\":%.3f,\"samples\":%" PRIu64 ",\"event\":",
            i ? ",\n" : "", trace->label, trace->base ? "true" : "false",
            (double)trace->duration / NS_PER_SECOND, trace->samples);
        text_json(out, trace->event ? trace->event : "");
        buf_puts(out, ",\"verdict\":");
        text_json(out, trace->verdict ? trace->verdict : "null");
        buf_u8(out, '}');
    }
    buf_puts(out, "],\n");
}

static void put_sources(struct buf *out, const struct profile *profile)
{
    buf_puts(out, "\"sources\":[");
    for (size_t i = 0; i < profile->source_count; i++) {
        const struct profile_source *source = &profile->sources[i];
        const char *container = profile_container(profile, source);
        buf_printf(out, "%s[%u,%u,%d,%d,%u,%d,", i ? ",\n" : "", source->trace, source->process,
                   source->pid, source->tid, source->thread_label, source->state);
        text_json(out, source->process_name);
        buf_u8(out, ',');
        text_json(out, container ? container : "");
        buf_u8(out, ']');
    }
    buf_puts(out, "],\n");
}

static void put_functions(struct view *view)
{
    const struct profile *profile = view->profile;
    struct buf *out = &view->out->text;
    struct intern modules = {0};
    buf_puts(out, "\"functions\":[");
    for (size_t i = 0; i < profile->function_count && output_drain(view->out); i++) {
        const struct profile_function *function = &profile->functions[i];
        buf_puts(out, i ? ",\n[" : "[");
        text_json(out, function->label);
        buf_printf(out, ",%u,%d]", intern_string(&modules, function->module), function->kind);
    }
    buf_puts(out, "],\n\"modules\":[");
    for (u32 i = 0; i < modules.count; i++) {
        buf_puts(out, i ? "," : "");
        text_json(out, intern_get(&modules, i));
    }
    buf_puts(out, "],\n");
    intern_free(&modules);
}

/* Each path: how much of the one before it keeps, how many functions follow, and those. Returns
 * each path's place, by id; the caller frees that. */
static u32 *put_paths(struct view *view, struct paths *paths)
{
    struct buf *out = &view->out->text;
    u32 *places = xcalloc(paths->count + 1, sizeof *places);
    u64 frames = 0;
    path_sort_by_prefix(paths->all, paths->count);
    buf_puts(out, "\"paths\":\"");
    for (size_t i = 0; i < paths->count && output_drain(view->out); i++) {
        const struct path *path = &paths->all[i];
        size_t shared = i ? path_shared_depth(path - 1, path) : 0;
        put_packed(out, shared);
        put_packed(out, path->depth - shared);
        for (size_t level = shared; level < path->depth; level++)
            put_packed(out, path->functions[level]);
        places[path->id] = (u32)i;
        frames += path->depth;
    }
    buf_printf(out, "\",\n\"pathCount\":%zu,\"frameCount\":%" PRIu64 ",\n", paths->count, frames);
    return places;
}

/* Each row: its source, its path, its number of cells, and each cell's bucket and weight. */
static void put_rows(struct view *view, const u32 *path_of_row, const u32 *places)
{
    const struct profile *profile = view->profile;
    const struct timeline *timeline = &profile->timeline;
    struct buf *out = &view->out->text;
    struct timeline_cell *cells = timeline_cells(timeline);
    size_t row_count = 0, cell_count = 0;
    buf_puts(out, "\"rows\":\"");
    for (size_t first = 0, end = 0; first < timeline->cells.count; first = end) {
        u32 row = cells[first].row;
        while (end < timeline->cells.count && cells[end].row == row)
            end++;
        if (!profile->rows[row].weight)
            continue;
        put_packed(out, profile->rows[row].source);
        put_packed(out, places[path_of_row[row]]);
        put_packed(out, end - first);
        for (size_t i = first; i < end; i++) {
            put_packed(out, cells[i].bucket);
            put_packed(out, cells[i].weight);
        }
        row_count++;
        cell_count += end - first;
        output_drain(view->out);
    }
    buf_printf(out,
               "\",\n\"rowCount\":%zu,\"cellCount\":%zu,\"bucketMs\":%" PRId64
               ",\"firstBucket\":%" PRId64 ",\"bucketCount\":%" PRId64,
               row_count, cell_count, timeline_width(timeline) / (s64)NS_PER_MS, timeline->first,
               timeline->last - timeline->first + 1);
    free(cells);
}

void format_html(struct view *view)
{
    const struct profile *profile = view->profile;
    struct buf *out = &view->out->text;
    const char *mark = strstr(viewer_page, DATA_MARK);
    buf_add(out, viewer_page, (size_t)(mark - viewer_page));
    buf_printf(out, "{\"timed\":%s,\"total\":%" PRIu64 ",\n", profile->timed ? "true" : "false",
               profile_total(profile, false));
    put_traces(out, profile);
    put_sources(out, profile);
    put_functions(view);

    struct paths paths =
        paths_of(profile, PATH_MARKER | (profile->trace_count > 1 ? PATH_BY_LABEL : 0));
    u32 *places = put_paths(view, &paths);
    put_rows(view, paths.of_row, places);
    free(places);
    paths_free(&paths);
    buf_u8(out, '}');
    buf_puts(out, mark + strlen(DATA_MARK));
}
