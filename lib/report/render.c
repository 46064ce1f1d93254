#include "report/render.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "runtime/runtime.h"
#include "symbols/store/store.h"

static int load_one(const struct render_job *job, const struct recording *recording,
                    struct load_options options, struct profile *profile, struct error *err)
{
    struct reader *reader = reader_open(recording->path, err);
    if (!reader)
        return -EIO;
    if (job->opened)
        job->opened(reader_fd(reader));
    char *store = store_locate(recording->store);
    options.label = recording->label ? recording->label : reader_name(reader);
    options.path = recording->path;
    options.verdict = recording->verdict;
    options.base = recording->base;
    options.symbols.store = store;
    options.symbols.without_tier = runtime_name_without_tier;
    int status = profile_load(profile, reader, &options, err);
    free(store);
    reader_close(reader);
    return status;
}

/* Both sides of a comparison need samples; a sum needs them in any one trace. */
static int check_filters(const struct profile_filter *filter, const struct profile *profile,
                         struct error *err)
{
    u64 samples[2] = {0};
    for (size_t i = 0; i < profile->trace_count; i++)
        samples[profile->traces[i].base] += profile->traces[i].samples;
    if (!samples[0])
        return filter_explain(filter, profile, err);
    if (samples[1] || !profile_compares(profile))
        return 0;
    fail(err, ENODATA, "the filters leave no samples of the base");
    error_fix(err, "choose by name, since ids differ between recordings");
    return -ENODATA;
}

static int check_focus(const char *focus, const struct profile *profile, struct error *err)
{
    for (size_t i = 0; i < profile->function_count; i++)
        if (profile->functions[i].kind != FRAME_LABEL && strstr(profile->functions[i].label, focus))
            return 0;
    fail(err, ENODATA, "no function has '%s' in its name", focus);
    error_fix(err,
              "--focus takes plain text, in the letter case that the table of functions shows");
    return -ENODATA;
}

/* A sum of samples favours the trace that was sampled more often. */
static void warn_of_rates(const struct profile *profile)
{
    const struct profile_source *first = NULL;
    for (size_t i = 0; i < profile->source_count && profile->type.unit == UNIT_SAMPLES; i++) {
        const struct profile_source *source = &profile->sources[i];
        const struct profile_trace *trace = &profile->traces[source->trace];
        if (trace->base || source->event != trace->event || !source->interval)
            continue;
        first = first ? first : source;
        double factor = (double)source->interval / (double)first->interval;
        if (source->trace != first->trace && (factor < 0.9 || factor > 1.1)) {
            msg_warn(
                "'%s' and '%s' were sampled at different rates, so their samples weigh unequally",
                profile_label_of(profile, profile->traces[first->trace].label),
                profile_label_of(profile, trace->label));
            return;
        }
    }
}

static bool sink_has_failed(const struct load_options *options)
{
    return options->sink && ((const struct view *)options->context)->out->status < 0;
}

int render_load(const struct render_job *job, const struct load_options *options,
                struct profile *profile, struct error *err)
{
    struct load_options shared = *options;
    for (size_t i = 0; i < job->recording_count; i++)
        shared.by_name |= job->recordings[i].base;
    /* Two builds have their functions at different addresses. */
    shared.splits_nameless &= !shared.by_name;
    profile->grouping = job->grouping;
    for (size_t i = 0; i < job->recording_count; i++) {
        int status = load_one(job, &job->recordings[i], shared, profile, err);
        if (status < 0 || sink_has_failed(options))
            return status;
    }
    filter_warn_of_cut_names(&options->filter, profile);
    warn_of_rates(profile);
    int status = check_filters(&options->filter, profile, err);
    return status == 0 && job->style.focus ? check_focus(job->style.focus, profile, err) : status;
}

/* What the formats need of the loading. */
static struct load_options options_for(const struct render_job *job, struct view *view)
{
    const struct format *first = job->renderings[0].format;
    struct load_options options = job->load;
    for (size_t i = 0; i < job->rendering_count; i++) {
        const struct format *format = job->renderings[i].format;
        options.rows |= !format->sink;
        options.timeline |= (format->traits & FORMAT_TIMELINE) != 0;
        options.alternatives |= (format->traits & FORMAT_ALTERNATIVES) != 0;
        options.moments |= (format->traits & FORMAT_MOMENTS) != 0;
    }
    /* This is how a recording is saved, which may be inside its target's memory limit. */
    if (first->sink && backlog_is_limited())
        options.rows_size_max = backlog_limit(SIZE_MAX);
    options.drops_versions |= !(first->traits & FORMAT_PLAIN_NAMES);
    options.splits_nameless |= !(first->traits & FORMAT_PLAIN_NAMES);
    /* The rows are for the first format that has no sink. */
    const struct format *of_rows = job->renderings[first->sink && job->rendering_count > 1].format;
    options.sink_hides_interpreter = options.frames == FRAMES_SCRIPT;
    options.rows_hide_interpreter =
        options.frames ? options.frames == FRAMES_SCRIPT : of_rows->traits & FORMAT_SCRIPT_FRAMES;
    options.addresses = first->addresses;
    options.symbols.keep_tiers |= (first->traits & FORMAT_KEEPS_TIERS) != 0;
    options.sink = first->sink;
    options.sink_needs_lengths = first->traits & FORMAT_LENGTHS;
    options.context = view;
    return options;
}

static int write_beside(const struct rendering *rendering, const struct view *view,
                        struct error *err)
{
    struct output out = {.path = rendering->path};
    struct view_style style = view->style;
    style.colour = false;
    rendering->format->write(&(struct view){.profile = view->profile, .style = style, .out = &out});
    if (output_close(&out, true) < 0)
        *err = out.err;
    return out.status;
}

int render(const struct render_job *job, struct error *err)
{
    const struct format *first = job->renderings[0].format;
    struct profile profile = {0};
    struct output out = {.path = job->renderings[0].path};
    struct view view = {.profile = &profile, .style = job->style, .out = &out};
    struct load_options options = options_for(job, &view);
    int status = render_load(job, &options, &profile, err);
    if (status == 0 || first->sink)
        first->write(&view);
    if (output_close(&out, status == 0) < 0 && status == 0) {
        *err = out.err;
        status = out.status;
    }
    for (size_t i = 1; i < job->rendering_count && status == 0; i++)
        status = write_beside(&job->renderings[i], &view, err);
    profile_free(&profile);
    return status;
}
