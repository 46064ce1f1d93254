/* The viewer from share/viewer, with the profile inside it. share/viewer/data.js reads this. */
#include <stdlib.h>

#include "report/format/format.h"
#include "report/format/jsonstream.h"
#include "report/profile/path.h"
#include "runtime/runtime.h"
#include "viewer_page.h"

#define DATA_MARK "@PROFILE@"

enum {
    PIECE_SIZE = 16 << 10
};

struct page {
    const struct profile *profile;
    struct json_stream json;
    struct buf piece; /* packed numbers, which go out as an array of strings */
};

static void end_piece(struct page *page)
{
    json_stream_put(&page->json, NULL,
                    json_stringn_nocheck(buf_cstr(&page->piece), page->piece.size));
    page->piece.size = 0;
}

/* Five bits a digit, the lowest first; the upper half of the alphabet says that more follow. */
static void put_packed(struct page *page, u64 value)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; value >= 32; value >>= 5)
        buf_u8(&page->piece, (u8)digits[32 | (value & 31)]);
    buf_u8(&page->piece, (u8)digits[value]);
    if (page->piece.size >= PIECE_SIZE)
        end_piece(page);
}

static void end_packed(struct page *page)
{
    end_piece(page);
    json_stream_close(&page->json, ']');
}

static void put_traces(struct page *page)
{
    json_t *traces = json_array();
    for (size_t i = 0; i < page->profile->trace_count; i++) {
        const struct profile_trace *trace = &page->profile->traces[i];
        json_array_append_new(
            traces, json_pack("{s:o, s:o, s:b, s:o, s:o, s:s, s:s}", "started",
                              json_count((u64)trace->wall_start / NS_PER_MS), "label",
                              json_count(trace->label), "base", trace->base, "seconds",
                              json_decimal((double)trace->duration / NS_PER_SECOND, 3), "samples",
                              json_count(trace->samples), "event", trace->event ? trace->event : "",
                              "verdict", trace->verdict ? trace->verdict : "null"));
    }
    json_stream_put(&page->json, "traces", traces);
}

static json_t *event_json(const char *name, enum value_unit unit)
{
    return json_pack("{s:s, s:s}", "name", name ? name : "", "unit", unit_name(unit));
}

/* The one that is shown comes first. */
static void put_events(struct page *page)
{
    const struct profile *profile = page->profile;
    json_t *events = json_pack("[o]", event_json(profile->traces[0].event, profile->type.unit));
    for (size_t i = 0; i < profile->alternative_count; i++)
        json_array_append_new(
            events, event_json(profile->alternatives[i].event, profile->alternatives[i].unit));
    json_stream_put(&page->json, "events", events);
}

/* A cell's number is its amount in steps. The page gets the steps that make one unit of weight, and
 * the nanoseconds of CPU time in that unit, or 0. */
static void put_sources(struct page *page, u64 step)
{
    const struct profile *profile = page->profile;
    bool has_time = profile->measure.name && profile->measure.unit == UNIT_NANOSECONDS;
    json_stream_open(&page->json, "sources", '[');
    for (size_t i = 0; i < profile->source_count; i++) {
        const struct profile_source *source = &profile->sources[i];
        const char *container = profile_container(profile, source);
        double ns = has_time && !source->alternative
                        ? source->measure_per_amount * source->amount_per_weight
                        : 0;
        json_stream_put(&page->json, NULL,
                        json_pack("[i,i,i,i,i,i,s,s,i,f,o,i]", (int)source->trace,
                                  (int)source->process, source->pid, source->tid,
                                  (int)source->thread_label, (int)source->state,
                                  source->process_name, container ? container : "",
                                  (int)source->root_label, source->amount_per_weight / (double)step,
                                  json_decimal(ns, 0), (int)source->alternative));
    }
    json_stream_close(&page->json, ']');
}

/* Each: its label, module and kind, and its name with no signature if a runtime can tell that. */
static void put_functions(struct page *page)
{
    struct intern modules = {0};
    struct short_name parts = {0};
    json_stream_open(&page->json, "functions", '[');
    for (size_t i = 0; i < page->profile->function_count; i++) {
        const struct profile_function *function = &page->profile->functions[i];
        bool shortened = function->kind == FRAME_JIT && runtime_shorten(function->label, &parts);
        const char *shown =
            function->short_label ? function->short_label : buf_cstr(&parts.function);
        json_stream_put(&page->json, NULL,
                        json_pack("[s,i,i,o*]", function->label,
                                  (int)intern_string(&modules, function->module),
                                  (int)function->kind, shortened ? json_text(shown) : NULL));
    }
    json_stream_close(&page->json, ']');
    buf_free(&parts.function);
    buf_free(&parts.file);
    json_stream_open(&page->json, "modules", '[');
    for (u32 i = 0; i < modules.count; i++)
        json_stream_put(&page->json, NULL, json_text(intern_get(&modules, i)));
    json_stream_close(&page->json, ']');
    intern_free(&modules);
}

/* Each path: how much of the one before it keeps, how many functions follow, and those. Returns
 * each path's place, by id; the caller frees that. */
static u32 *put_paths(struct page *page, struct paths *paths)
{
    u32 *places = xcalloc(paths->count + 1, sizeof *places);
    u64 frames = 0;
    path_sort_by_prefix(paths->all, paths->count);
    json_stream_open(&page->json, "paths", '[');
    for (size_t i = 0; i < paths->count; i++) {
        const struct path *path = &paths->all[i];
        size_t shared = i ? path_shared_depth(path - 1, path) : 0;
        put_packed(page, shared);
        put_packed(page, path->depth - shared);
        for (size_t level = shared; level < path->depth; level++)
            put_packed(page, path->functions[level]);
        places[path->id] = (u32)i;
        frames += path->depth;
    }
    end_packed(page);
    json_stream_put(&page->json, "pathCount", json_count(paths->count));
    json_stream_put(&page->json, "frameCount", json_count(frames));
    return places;
}

/* The greatest common divisor of the cells, which keeps their numbers short. */
static u64 step_of(const struct timeline_cell *cells, size_t count)
{
    u64 step = 0;
    for (size_t i = 0; i < count && step != 1; i++) {
        for (u64 other = cells[i].weight; other;) {
            u64 rest = step % other;
            step = other;
            other = rest;
        }
    }
    return MAX(step, 1);
}

/* Each row: its source, its path, its number of cells, and each cell's bucket and number. Returns
 * the step. */
static u64 put_rows(struct page *page, const u32 *path_of_row, const u32 *places)
{
    const struct profile *profile = page->profile;
    const struct timeline *timeline = &profile->timeline;
    const struct timeline_cell *cells = timeline->cells;
    u64 step = step_of(cells, timeline->count);
    size_t row_count = 0, cell_count = 0;
    json_stream_open(&page->json, "rows", '[');
    for (size_t first = 0, end = 0; first < timeline->count; first = end) {
        u32 row = cells[first].row;
        while (end < timeline->count && cells[end].row == row)
            end++;
        if (!profile->rows[row].amount &&
            !profile_source_of(profile, &profile->rows[row])->alternative)
            continue;
        put_packed(page, profile->rows[row].source);
        put_packed(page, places[path_of_row[row]]);
        put_packed(page, end - first);
        for (size_t i = first; i < end; i++) {
            put_packed(page, (u64)(cells[i].bucket - timeline->first));
            put_packed(page, cells[i].weight / step);
        }
        row_count++;
        cell_count += end - first;
    }
    end_packed(page);
    json_stream_put(&page->json, "rowCount", json_count(row_count));
    json_stream_put(&page->json, "cellCount", json_count(cell_count));
    json_stream_put(&page->json, "bucketMs",
                    json_integer(timeline_width(timeline) / (s64)NS_PER_MS));
    json_stream_put(&page->json, "firstBucket", json_integer(timeline->first));
    json_stream_put(&page->json, "bucketCount", json_integer(timeline->last - timeline->first + 1));
    return step;
}

static void write_html(struct view *view)
{
    const struct profile *profile = view->profile;
    struct page page = {.profile = profile, .json = {.out = view->out}};
    timeline_sort(&view->profile->timeline);
    const char *mark = strstr(viewer_page, DATA_MARK);
    buf_add(&view->out->text, viewer_page, (size_t)(mark - viewer_page));
    json_stream_open(&page.json, NULL, '{');
    json_stream_put(&page.json, "timed", json_boolean(profile->has_waits));
    json_stream_put(&page.json, "total", json_decimal(profile_total(profile, false), 6));
    json_stream_put(&page.json, "roots", json_boolean(path_has_roots(profile)));
    put_events(&page);
    json_stream_put(&page.json, "thinned", json_boolean(profile->is_thinned));
    put_traces(&page);
    put_functions(&page);

    struct paths paths = paths_of(profile, PATH_MARKER | PATH_ALTERNATIVES |
                                               (profile->trace_count > 1 ? PATH_BY_LABEL : 0));
    u32 *places = put_paths(&page, &paths);
    put_sources(&page, put_rows(&page, paths.of_row, places));
    free(places);
    paths_free(&paths);
    buf_free(&page.piece);
    json_stream_close(&page.json, '}');
    buf_puts(&view->out->text, mark + strlen(DATA_MARK));
}

const struct format format_html = {
    .name = "html",
    .summary = "a flame graph in one file",
    .extensions = {".html"},
    .traits = FORMAT_SCRIPT_FRAMES | FORMAT_COMPARES | FORMAT_GROUPS | FORMAT_NOT_FOR_TERMINAL |
              FORMAT_SHOWS_VERDICT | FORMAT_TIMELINE | FORMAT_ALTERNATIVES,
    .write = write_html,
};
