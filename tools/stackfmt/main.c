/* stackfmt: prints a stream in a viewer's format. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "request.h"
#include "store/store.h"

static int load(const struct request *request, const struct recording *recording, struct view *view,
                struct error *err)
{
    struct reader *reader = reader_open(recording->path, err);
    if (!reader)
        return -EIO;
    cli_drain_on_interrupt(reader_fd(reader));
    char *store = store_locate(recording->store);

    struct load_options options = request->load;
    options.label = recording->label ? recording->label : reader_name(reader);
    options.verdict = recording->verdict;
    options.base = recording->base;
    options.symbols.store = store;
    options.addresses = request->format->addresses;
    options.timeline = request->page || request->format->write == format_html;
    options.rows = options.timeline || request->top || !request->format->sink;
    options.sink = request->format->sink;
    options.context = view;
    int status = profile_load(view->profile, reader, &options, err);

    free(store);
    reader_close(reader);
    return status;
}

/* Both sides of a comparison need samples; a sum needs them in any one trace. */
static int check_filters(const struct request *request, const struct profile *profile,
                         struct error *err)
{
    u64 samples[2] = {0};
    for (size_t i = 0; i < profile->trace_count; i++)
        samples[profile->traces[i].base] += profile->traces[i].samples;
    if (!samples[0])
        return filter_explain(&request->load.filter, profile, err);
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
    error_fix(err, "--focus takes plain text, in the letter case that --format top shows");
    return -ENODATA;
}

/* A sum of samples favours the trace that was sampled more often. */
static void warn_of_rates(const struct profile *profile)
{
    const struct profile_source *first = NULL;
    for (size_t i = 0; i < profile->source_count && !profile->timed; i++) {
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

static int write_beside(const char *path, void (*format)(struct view *), const struct view *view,
                        struct error *err)
{
    struct output out = {.path = path};
    struct view_style style = view->style;
    style.colour = false;
    format(&(struct view){.profile = view->profile, .style = style, .out = &out});
    if (output_close(&out, true) < 0)
        *err = out.err;
    return out.status;
}

static int run(const struct request *request, struct profile *profile, struct error *err)
{
    struct output out = {.path = request->output};
    struct view view = {.profile = profile, .style = request->style, .out = &out};
    int status = 0;
    for (size_t i = 0; i < request->recording_count && status == 0 && out.status == 0; i++)
        status = load(request, &request->recordings[i], &view, err);
    if (status == 0 && out.status == 0)
        status = check_filters(request, profile, err);
    if (status == 0 && request->style.focus)
        status = check_focus(request->style.focus, profile, err);
    warn_of_rates(profile);
    if ((status == 0 && out.status == 0) || request->format->sink)
        request->format->write(&view);
    if (output_close(&out, status == 0) < 0 && status == 0) {
        *err = out.err;
        return out.status;
    }
    if (status == 0 && request->page)
        status = write_beside(request->page, format_html, &view, err);
    if (status == 0 && request->top)
        status = write_beside(request->top, format_top, &view, err);
    return status;
}

TOOL_MAIN(stackfmt)
{
    struct request request;
    struct profile profile = {0};
    struct error err;
    request_parse(&request, argc, argv);
    int status = 0;
    if (request.check_only)
        puts(request.format->name);
    else
        status = run(&request, &profile, &err);
    profile_free(&profile);
    request_free(&request);
    return cli_finish(status == 0 ? 0 : status == -EPIPE ? 1 : msg_report(&err));
}
