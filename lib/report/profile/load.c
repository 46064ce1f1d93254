#include "report/profile/load.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "report/profile/backlog.h"
#include "report/profile/events.h"
#include "report/profile/group.h"
#include "report/profile/locate.h"
#include "report/profile/scripts.h"
#include "report/profile/survey.h"
#include "report/profile/thin.h"
#include "report/profile/verdict.h"
#include "report/profile/weigh.h"

enum {
    STOPPED = 1, /* by the sink */
};

/* perf's own --off-cpu gives its sums a time beyond this, which stands for no moment. */
#define TIME_MAX ((u64)1 << 60)

struct loader {
    struct profile *profile;
    const struct load_options *options;
    struct range range; /* with times of day made this trace's seconds */
    struct reader *reader;
    const struct stream_header *header;
    u32 trace;
    size_t first_source;
    size_t first_row;
    struct tasks *tasks;
    struct locator *locator;

    struct intern source_keys;
    struct source_key {
        const struct thread *thread;
        const char *comm;
        const struct stream_event *event;
    } last_key;
    u32 last_source;

    u64 *counts; /* of samples, by event */
    size_t count_capacity;
    u64 seen;
    u64 damaged;
    u64 unwalked;
    struct weigher weigher;
    struct survey survey;
    bool holds_back; /* the sink waits for the end, where there can be no survey */
    struct backlog backlog;
    struct thinner thinner;
    struct buf script_frames;

    /* A sample joins its row when the next one comes, which hides the wait for memory. */
    struct {
        struct profile_sample sample;
        struct buf frames;
        s64 start;
        u64 amount;
        u64 key;
        bool is_held;
    } last;
    /* Its amount follows one sample later, for the same reason. */
    struct {
        u32 row;
        u64 amount;
    } owed;
};

/* A sink may need to know which event is shown, or the mean period, before its first sample. */
static void look_ahead(struct loader *loader)
{
    const struct load_options *options = loader->options;
    bool chooses = !options->event && events_compete(loader->header);
    if (!options->sink ||
        !(chooses || (options->sink_needs_lengths && events_vary(loader->header))))
        return;
    if (filter_keeps_all(&options->filter))
        survey_take(&loader->survey, options->path);
    loader->holds_back = !loader->survey.events;
}

static bool survey_hides(const struct loader *loader, const struct stream_event *event)
{
    return event->index < loader->survey.event_count && !loader->survey.events[event->index].shown;
}

static int begin_trace(struct loader *loader, u64 time, struct error *err)
{
    struct profile *profile = loader->profile;
    bool has_waits = events_have_waits(loader->header);
    if (loader->trace && has_waits != profile->has_waits) {
        fail(err, EINVAL, "cannot set '%s' beside '%s': only one of them holds blocked time",
             loader->options->label, profile_label_of(profile, profile->traces[0].label));
        error_fix(err, "view them one at a time");
        return -EINVAL;
    }
    profile->has_waits = has_waits;
    if (has_waits) {
        profile->wait_markers[STATE_BLOCKED] = profile_label(profile, "[blocked]", FRAME_WAIT);
        profile->wait_markers[STATE_RUNNABLE] = profile_label(profile, "[runnable]", FRAME_WAIT);
    }
    struct profile_trace *trace = &profile->traces[loader->trace];
    trace->start = time < TIME_MAX ? time : 0;
    trace->wall_start = header_wall_time(loader->header, trace->start);
    look_ahead(loader);
    return range_resolve(&loader->range, trace->wall_start, loader->options->label, err);
}

static u32 source_of(struct loader *loader, const struct thread *thread,
                     const struct stream_event *event)
{
    struct source_key key = {thread, thread->comm, event};
    if (memcmp(&key, &loader->last_key, sizeof key) == 0)
        return loader->last_source;
    struct profile *profile = loader->profile;
    loader->last_key = key;
    loader->last_source = loader->first_source + intern_add(&loader->source_keys, &key, sizeof key);
    if (loader->last_source < profile->source_count)
        return loader->last_source;

    struct profile_source source = {
        .trace = loader->trace,
        .pid = thread->process->pid,
        .tid = thread->tid,
        .process = thread->process->index,
        .thread_label = profile_label(profile, *thread->comm ? thread->comm : "?", FRAME_LABEL),
        .process_name = profile_string(profile, thread->process->comm),
        .amount_per_weight = 1,
    };
    events_describe(profile, event, &source);
    if (event->index < loader->survey.event_count)
        source.mean_period = loader->survey.events[event->index].mean_period;
    source.root_label = group_label(profile, &source, loader->options->by_name);
    source.wanted = filter_wants(&loader->options->filter, profile, &source);
    *PROFILE_APPEND(profile, source) = source;
    GROW(loader->counts, loader->count_capacity, event->index + 1);
    return loader->last_source;
}

static void pay_row(struct loader *loader)
{
    if (loader->owed.amount)
        loader->profile->rows[loader->owed.row].amount += loader->owed.amount;
    loader->owed.amount = 0;
}

static void add_last_to_row(struct loader *loader)
{
    pay_row(loader);
    if (!loader->last.is_held)
        return;
    const struct profile_sample *sample = &loader->last.sample;
    struct profile *profile = loader->profile;
    const struct profile_source *source = &profile->sources[sample->source];
    u64 amount = loader->last.amount;
    if (loader->thinner.size_max && !map_find(&profile->row_by_key, loader->last.key) &&
        !(amount = thinner_admit(&loader->thinner, profile, sample, amount)))
        return;
    u32 row = profile_row(profile, sample, loader->last.key);
    __builtin_prefetch(&profile->rows[row], 1);
    loader->owed.row = row;
    loader->owed.amount = amount;
    if (loader->options->timeline)
        timeline_add(&profile->timeline, row, loader->last.start,
                     source->state == STATE_RUNNING ? 0 : sample->period, amount);
    if (loader->options->moments)
        *PROFILE_APPEND(profile, moment) = (struct profile_moment){loader->last.start, amount, row};
}

static void add_to_row(struct loader *loader, const struct profile_sample *sample, s64 start,
                       u64 amount)
{
    u64 key = profile_row_key(loader->profile, sample);
    add_last_to_row(loader);
    loader->last.frames.size = 0;
    buf_add(&loader->last.frames, sample->frames, sample->depth * sizeof(u32));
    loader->last.sample = *sample;
    loader->last.sample.frames = (const u32 *)loader->last.frames.data;
    loader->last.start = start;
    loader->last.amount = amount;
    loader->last.key = key;
    loader->last.is_held = true;
}

/* Applies the time filter, which may cut a wait short. False if it leaves the sample out. */
static bool place_in_time(struct loader *loader, struct profile_sample *sample, s64 *start)
{
    struct profile_trace *trace = &loader->profile->traces[loader->trace];
    bool waits = loader->profile->sources[sample->source].state != STATE_RUNNING;
    u64 length = waits ? MIN(sample->period, TIME_MAX) : 0;
    *start = sample->time < TIME_MAX ? (s64)(sample->time - trace->start) : 0;
    trace->duration = (u64)MAX((s64)trace->duration, *start + (s64)length);
    if (!range_clip(&loader->range, start, &length))
        return false;
    sample->time = trace->start + (u64)*start;
    if (waits)
        sample->period = length;
    return true;
}

static int take_sample(struct loader *loader, const struct record *record, struct error *err)
{
    const struct load_options *options = loader->options;
    struct sample raw;
    if (!sample_parse(record, &raw)) {
        loader->damaged++;
        return 0;
    }
    int status = loader->seen++ ? 0 : begin_trace(loader, raw.who.time, err);
    if (status < 0)
        return status;

    const struct thread *thread = tasks_sampled_thread(loader->tasks, &raw);
    struct profile_sample sample = {.source = source_of(loader, thread, record->event),
                                    .cpu = raw.who.cpu,
                                    .time = raw.who.time,
                                    .period = raw.period};
    s64 start;
    if (!place_in_time(loader, &sample, &start) || !loader->profile->sources[sample.source].wanted)
        return 0;
    loader->counts[record->event->index]++;
    bool hidden = survey_hides(loader, record->event);
    if (options->event ? !events_match(record->event, options->event)
                       : hidden && !options->alternatives)
        return 0;

    loader->unwalked += raw.stack.size != 0;
    sample.frames = locator_frames(loader->locator, thread->process, &raw, &sample.depth);
    u64 amount = weigher_add(&loader->weigher, loader->profile, &sample);
    struct profile_sample script = sample;
    if (options->rows_hide_interpreter || options->sink_hides_interpreter)
        script = scripts_hide_interpreter(loader->profile, sample, &loader->script_frames);
    if (options->rows)
        add_to_row(loader, options->rows_hide_interpreter ? &script : &sample, start, amount);
    if (options->sink_hides_interpreter)
        sample = script;
    if (hidden && !options->event)
        return 0;
    if (options->sink && loader->holds_back)
        return backlog_add(&loader->backlog, &sample, err);
    return options->sink && !options->sink(options->context, &sample) ? STOPPED : 0;
}

static int read_records(struct loader *loader, struct error *err)
{
    struct record record;
    int status;
    while ((status = reader_next(loader->reader, &record, err)) > 0) {
        if (record.type != PERF_RECORD_SAMPLE) {
            tasks_apply(loader->tasks, &record);
            locator_apply(loader->locator, &record);
        } else if ((status = take_sample(loader, &record, err)) != 0) {
            break;
        }
    }
    add_last_to_row(loader);
    pay_row(loader);
    return status;
}

static int release_backlog(struct loader *loader, const bool *shown, struct error *err)
{
    const struct load_options *options = loader->options;
    struct profile_sample sample;
    int status;
    while ((status = backlog_next(&loader->backlog, &sample, err)) > 0)
        if (shown[loader->profile->sources[sample.source].event_index] &&
            !options->sink(options->context, &sample))
            return 0;
    return status;
}

static void add_alternatives(struct loader *loader, const bool *shown)
{
    const struct stream_header *header = loader->header;
    bool *namesakes = xcalloc(header->event_count, sizeof *namesakes);
    for (size_t i = 0; i < header->event_count; i++) {
        const char *name = header->events[i]->name;
        if (shown[i] || !loader->counts[i])
            continue;
        for (size_t other = 0; other < header->event_count; other++)
            namesakes[other] = strcmp(header->events[other]->name, name) == 0;
        weigher_add_alternative(&loader->weigher, loader->profile, namesakes,
                                profile_string(loader->profile, name));
    }
    free(namesakes);
}

/* Keeps the chosen event's samples, and totals them. */
static int settle(struct loader *loader, struct error *err)
{
    struct profile *profile = loader->profile;
    struct profile_trace *trace = &profile->traces[loader->trace];
    size_t event_count = loader->header->event_count;
    GROW(loader->counts, loader->count_capacity, event_count);
    u64 kept = 0;
    for (size_t i = 0; i < event_count; i++)
        kept += loader->counts[i];
    if (!kept)
        return 0;

    bool *shown = xcalloc(event_count, sizeof *shown);
    int status = events_choose(loader->header, loader->counts, loader->options->event, shown, err);
    if (status >= 0) {
        trace->event = profile_string(profile, loader->header->events[status]->name);
        for (size_t i = loader->first_row; i < profile->row_count; i++)
            if (!shown[profile_source_of(profile, &profile->rows[i])->event_index])
                profile->rows[i].amount = 0;
        status = weigher_settle(&loader->weigher, profile, shown, err);
    }
    if (status >= 0 && loader->options->alternatives && !profile->has_waits)
        add_alternatives(loader, shown);
    if (status >= 0)
        status = release_backlog(loader, shown, err);
    free(shown);
    return status;
}

static int judge(const struct loader *loader, struct error *err)
{
    if (loader->damaged)
        msg_warn("left out %" PRIu64 " samples that are shorter than their fields",
                 loader->damaged);
    if (loader->unwalked) {
        msg_warn("%" PRIu64 " samples hold stack snapshots, so their callers are missing",
                 loader->unwalked);
        msg_fix("pipe the recording through stackwalk first");
    }
    if (loader->seen)
        return 0;
    fail(err, ENODATA, "'%s' holds no samples", loader->options->label);
    error_fix(err, "record while the target is busy, or record its waits with --thread-time");
    return -ENODATA;
}

int profile_load(struct profile *profile, struct reader *reader, const struct load_options *options,
                 struct error *err)
{
    struct loader loader = {.profile = profile,
                            .options = options,
                            .range = options->filter.range,
                            .reader = reader,
                            .header = reader_header(reader),
                            .trace = (u32)profile->trace_count,
                            .first_source = profile->source_count,
                            .first_row = profile->row_count,
                            .tasks = tasks_new(),
                            .thinner = {.size_max = options->rows_size_max},
                            .weigher = {.weighing = options->weighing}};
    loader.locator = locator_new(profile, loader.tasks, options);
    u32 label = profile_label(profile, options->label, FRAME_LABEL);
    *PROFILE_APPEND(profile, trace) = (struct profile_trace){.label = label, .base = options->base};
    profile->timeline.cells_max = options->rows_size_max / 4 / sizeof(struct timeline_cell);
    reader_sort(reader);

    /* The verdict's writer may still be at work, so it is read as late as can be. */
    bool verdict_first = options->filter.containers || profile->grouping == GROUP_CONTAINER;
    int status = 0;
    if (options->verdict && verdict_first)
        status = verdict_read(profile, loader.trace, options->verdict, err);
    if (status == 0)
        status = read_records(&loader, err);
    if (status == 0)
        status = judge(&loader, err);
    if (status == 0)
        status = settle(&loader, err);
    if (status == 0 && options->verdict && !verdict_first)
        status = verdict_read(profile, loader.trace, options->verdict, err);

    weigher_free(&loader.weigher);
    survey_free(&loader.survey);
    backlog_free(&loader.backlog);
    buf_free(&loader.last.frames);
    buf_free(&loader.script_frames);
    locator_free(loader.locator);
    tasks_free(loader.tasks);
    intern_free(&loader.source_keys);
    free(loader.counts);
    return MIN(status, 0);
}
