/* speedscope's JSON: one sampled profile per thread, the heaviest first, each in time order. */
#include <stdlib.h>

#include "report/format/format.h"
#include "report/format/jsonstream.h"
#include "report/format/lines.h"
#include "report/profile/path.h"

/* A weight is a multiple of 1/64, which has few digits and adds up with no error. */
enum {
    WEIGHT_STEPS = 64,
    WEIGHT_DECIMALS = 6,
};

/* A stretch of one thread's time on one path. */
struct item {
    s64 start;
    double weight;
    u32 thread;
    u32 path;
};

struct thread_total {
    u32 source; /* any one of its own */
    double weight;
};

struct speedscope {
    const struct profile *profile;
    struct json_stream json;
    struct paths paths;
    struct lines stacks; /* by path */
    struct thread_total *threads;
    double carry;
};

static int by_thread_and_time(const void *left, const void *right, void *threads)
{
    const struct item *a = left, *b = right;
    const struct thread_total *totals = threads;
    if (totals[a->thread].weight != totals[b->thread].weight)
        return totals[a->thread].weight > totals[b->thread].weight ? -1 : 1;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return a->start != b->start ? (a->start < b->start ? -1 : 1)
                                : (a->path > b->path) - (a->path < b->path);
}

/* The caller frees them. */
static struct item *sorted_items(struct speedscope *state, size_t *count)
{
    const struct profile *profile = state->profile;
    struct item *items = xcalloc(profile->moment_count + 1, sizeof *items);
    struct intern threads = {0};
    *count = 0;
    for (size_t i = 0; i < profile->moment_count; i++) {
        const struct profile_moment *moment = &profile->moments[i];
        const struct profile_row *row = &profile->rows[moment->row];
        const struct profile_source *source = profile_source_of(profile, row);
        if (!row->amount || !moment->amount)
            continue;
        u32 key[] = {source->trace, source->process, (u32)source->tid, source->thread_label};
        struct item item = {moment->start, (double)moment->amount / source->amount_per_weight,
                            intern_add(&threads, key, sizeof key),
                            state->paths.of_row[moment->row]};
        state->threads[item.thread].source = row->source;
        state->threads[item.thread].weight += item.weight;
        items[(*count)++] = item;
    }
    qsort_r(items, *count, sizeof *items, by_thread_and_time, state->threads);
    intern_free(&threads);
    return items;
}

/* Joins neighbours that look alike, and returns how many items are left. */
static size_t join_runs(struct item *items, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && items[kept - 1].thread == items[i].thread &&
            items[kept - 1].path == items[i].path)
            items[kept - 1].weight += items[i].weight;
        else
            items[kept++] = items[i];
    }
    return kept;
}

static void put_frames(struct speedscope *state)
{
    json_stream_open(&state->json, "shared", '{');
    json_stream_open(&state->json, "frames", '[');
    for (size_t i = 0; i < state->profile->function_count; i++) {
        const struct profile_function *function = &state->profile->functions[i];
        json_stream_put(&state->json, NULL,
                        json_pack("{s:s, s:s, s:o*}", "name", function->label, "file",
                                  function->file ? function->file : function->module, "line",
                                  function->file ? json_count(function->line) : NULL));
    }
    json_stream_close(&state->json, ']');
    json_stream_close(&state->json, '}');
}

static void make_stack(struct buf *out, const void *paths, u32 index)
{
    const struct path *path = &((const struct paths *)paths)->all[index];
    json_t *frames = json_array();
    for (size_t level = 0; level < path->depth; level++)
        json_array_append_new(frames, json_integer(path->functions[level]));
    json_write(out, frames, JSON_COMPACT);
}

static json_t *thread_name(const struct profile *profile, const struct profile_source *source)
{
    bool sums = profile_sums(profile);
    return json_sprintf("%s%s%s %d/%d",
                        sums ? profile_label_of(profile, profile->traces[source->trace].label) : "",
                        sums ? ": " : "", profile_label_of(profile, source->thread_label),
                        source->pid, source->tid);
}

static void put_thread(struct speedscope *state, const struct item *items, size_t count)
{
    const struct profile *profile = state->profile;
    struct json_stream *json = &state->json;
    enum value_unit unit = profile->type.unit;
    json_stream_open(json, NULL, '{');
    json_stream_put(json, "type", json_string("sampled"));
    json_stream_put(json, "name",
                    thread_name(profile, &profile->sources[state->threads[items->thread].source]));
    json_stream_put(json, "unit", json_string(unit_is_count(unit) ? "none" : unit_name(unit)));
    json_stream_open(json, "samples", '[');
    for (size_t i = 0; i < count; i++) {
        json_stream_next(json);
        lines_put(&json->out->text, &state->stacks, items[i].path, make_stack, &state->paths);
    }
    json_stream_close(json, ']');
    double total = 0;
    json_stream_open(json, "weights", '[');
    for (size_t i = 0; i < count; i++) {
        double weight =
            (double)round_carrying(items[i].weight * WEIGHT_STEPS, &state->carry) / WEIGHT_STEPS;
        json_stream_put(json, NULL, json_decimal(weight, WEIGHT_DECIMALS));
        total += weight;
    }
    json_stream_close(json, ']');
    json_stream_put(json, "startValue", json_integer(0));
    json_stream_put(json, "endValue", json_decimal(total, WEIGHT_DECIMALS));
    json_stream_close(json, '}');
}

static void write_speedscope(struct view *view)
{
    const struct profile *profile = view->profile;
    struct speedscope state = {
        .profile = profile,
        .json = {.out = view->out},
        .paths = paths_of(profile, PATH_MARKER),
        .threads = xcalloc(profile->source_count + 1, sizeof *state.threads),
    };
    struct json_stream *json = &state.json;
    json_stream_open(json, NULL, '{');
    json_stream_put(json, "$schema",
                    json_string("https://www.speedscope.app/file-format-schema.json"));
    json_stream_put(json, "exporter", json_string("perfpipe@" PERFPIPE_VERSION));
    json_stream_put(json, "activeProfileIndex", json_integer(0));
    json_stream_put(json, "name", json_text(profile_label_of(profile, profile->traces[0].label)));
    put_frames(&state);

    size_t count;
    struct item *items = sorted_items(&state, &count);
    count = join_runs(items, count);
    json_stream_open(json, "profiles", '[');
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && items[end].thread == items[first].thread)
            end++;
        put_thread(&state, items + first, end - first);
    }
    json_stream_close(json, ']');
    json_stream_close(json, '}');
    buf_u8(&view->out->text, '\n');
    free(items);
    free(state.threads);
    lines_free(&state.stacks);
    paths_free(&state.paths);
}

const struct format format_speedscope = {
    .name = "speedscope",
    .summary = "for speedscope: each thread's samples, in time order",
    .extensions = {".speedscope.json"},
    .traits = FORMAT_MOMENTS,
    .write = write_speedscope,
};
