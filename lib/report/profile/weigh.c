#include "report/profile/weigh.h"

#include <errno.h>
#include <stdlib.h>

enum {
    NS_PER_US = 1000
};

struct totals {
    double samples;
    double amount;
    double squares; /* of the amounts */
    double periods;
    double ns;
    bool time_is_guessed;
};

static bool is_in_microseconds(const struct weigher *weigher, const struct profile *profile)
{
    return profile->has_waits && weigher->weighing == WEIGH_BY_PERIOD;
}

static u64 amount_of(struct weigher *weigher, const struct profile *profile,
                     const struct profile_sample *sample, u64 ns)
{
    const struct profile_source *source = &profile->sources[sample->source];
    if (weigher->weighing == WEIGH_SAMPLES && !source->is_folded)
        return 1;
    if (source->period_unit != UNIT_NANOSECONDS)
        return MAX(sample->period, 1);
    if (!is_in_microseconds(weigher, profile))
        return ns;
    ns += weigher->spare_ns[source->state];
    weigher->spare_ns[source->state] = ns % NS_PER_US;
    return ns / NS_PER_US;
}

u64 weigher_add(struct weigher *weigher, const struct profile *profile,
                const struct profile_sample *sample)
{
    const struct profile_source *source = &profile->sources[sample->source];
    if (sample->source >= weigher->capacity)
        GROW(weigher->by_source, weigher->capacity, (size_t)sample->source + 1);
    struct totals *totals = &weigher->by_source[sample->source];
    u64 told = profile_told_length(source, sample->period), ns = told ? told : GUESSED_LENGTH;
    u64 amount = amount_of(weigher, profile, sample, source->state == STATE_RUNNING ? ns : told);
    totals->samples++;
    totals->amount += (double)amount;
    totals->squares += (double)amount * (double)amount;
    totals->periods += (double)MAX(sample->period, 1);
    totals->ns += (double)ns;
    totals->time_is_guessed |= !told;
    return amount;
}

static void add_totals(struct totals *sum, const struct totals *part)
{
    sum->samples += part->samples;
    sum->amount += part->amount;
    sum->periods += part->periods;
    sum->ns += part->ns;
    sum->time_is_guessed |= part->time_is_guessed;
}

/* The trace being settled: its sources that have samples to show, and their totals by event. */
struct shown {
    u32 *sources;
    size_t count;
    struct intern names;
    struct totals *by_name;
    enum value_unit period_unit; /* UNIT_SAMPLES if they differ */
    bool is_cpu_time;
};

static struct totals *event_totals(struct shown *shown, const struct profile_source *source)
{
    return &shown->by_name[intern_string(&shown->names, source->event)];
}

static struct shown gather(const struct weigher *weigher, const struct profile *profile,
                           const bool *events)
{
    struct shown shown = {.sources = xcalloc(profile->source_count + 1, sizeof(u32)),
                          .by_name = xcalloc(profile->source_count + 1, sizeof(struct totals)),
                          .is_cpu_time = true};
    for (u32 i = 0; i < MIN(profile->source_count, weigher->capacity); i++) {
        const struct profile_source *source = &profile->sources[i];
        const struct totals *totals = &weigher->by_source[i];
        if (totals->samples == 0 || !events[source->event_index])
            continue;
        add_totals(event_totals(&shown, source), totals);
        bool agrees = !shown.count || shown.period_unit == source->period_unit;
        shown.period_unit = agrees ? source->period_unit : UNIT_SAMPLES;
        shown.is_cpu_time &= source->samples_cpu_time && !totals->time_is_guessed;
        shown.sources[shown.count++] = i;
    }
    /* Two events that both follow the CPU would count its time twice. */
    shown.is_cpu_time &= shown.names.count == 1;
    return shown;
}

static void shown_free(struct shown *shown)
{
    free(shown->sources);
    free(shown->by_name);
    intern_free(&shown->names);
}

static struct value_type type_of(const struct weigher *weigher, const struct profile *profile,
                                 const struct shown *shown, const char *event)
{
    enum value_unit periods = shown->period_unit == UNIT_SAMPLES ? UNIT_EVENTS : shown->period_unit;
    if (is_in_microseconds(weigher, profile))
        return (struct value_type){"wall", UNIT_MICROSECONDS};
    if (weigher->weighing == WEIGH_EVENTS)
        return (struct value_type){profile->has_waits ? "wall" : event, periods};
    if (weigher->weighing == WEIGH_BY_PERIOD && periods == UNIT_BYTES)
        return (struct value_type){event, UNIT_BYTES};
    return (struct value_type){"samples", UNIT_SAMPLES};
}

/* What a number of samples stands for, where that is known. */
static struct value_type measure_of(const struct weigher *weigher, struct value_type type,
                                    const struct shown *shown, const char *event)
{
    if (type.unit != UNIT_SAMPLES || weigher->weighing != WEIGH_BY_PERIOD)
        return (struct value_type){0};
    if (shown->is_cpu_time)
        return (struct value_type){"cpu", UNIT_NANOSECONDS};
    bool counts = shown->period_unit == UNIT_EVENTS && shown->names.count == 1 &&
                  shown->by_name[0].amount > shown->by_name[0].samples;
    return (struct value_type){counts ? event : NULL, UNIT_EVENTS};
}

static void set_scales(const struct weigher *weigher, struct profile *profile, struct shown *shown,
                       struct profile_trace *trace, enum value_unit unit)
{
    double weight = 0, running = 0, squares = 0;
    for (size_t i = 0; i < shown->count; i++) {
        struct profile_source *source = &profile->sources[shown->sources[i]];
        const struct totals *own = &weigher->by_source[shown->sources[i]];
        const struct totals *event = event_totals(shown, source);
        source->mean_period = event->periods / event->samples;
        if (unit == UNIT_SAMPLES && !source->is_folded)
            source->amount_per_weight = event->amount / event->samples;
        else if (unit == UNIT_MICROSECONDS && source->period_unit != UNIT_NANOSECONDS)
            source->amount_per_weight = event->amount / (event->ns / NS_PER_US);
        source->measure_per_amount = shown->is_cpu_time ? event->ns / event->amount : 1;
        weight += own->amount / source->amount_per_weight;
        trace->samples += (u64)own->samples;
        if (source->state == STATE_RUNNING) {
            running += own->amount;
            squares += source->is_folded ? own->amount * source->amount_per_weight : own->squares;
        }
    }
    trace->weight = profile->has_fractions ? weight : (double)rounded(weight);
    trace->effective_samples = squares > 0 ? running * running / squares : 0;
}

static bool is_same_type(struct value_type a, struct value_type b)
{
    return a.unit == b.unit && a.name && b.name && strcmp(a.name, b.name) == 0;
}

static int adopt_types(struct profile *profile, struct value_type type, struct value_type measure,
                       struct error *err)
{
    if (!profile->type.name) {
        profile->type = type;
        profile->measure = measure;
    }
    if (!is_same_type(profile->measure, measure))
        profile->measure = (struct value_type){0};
    if (profile->type.unit == type.unit)
        return 0;
    fail(err, EINVAL, "cannot set '%s', in %s, beside a trace in %s",
         profile_label_of(profile, profile->traces[profile->trace_count - 1].label),
         unit_name(type.unit), unit_name(profile->type.unit));
    error_fix(err, "view them one at a time, or with --weight samples");
    return -EINVAL;
}

int weigher_settle(struct weigher *weigher, struct profile *profile, const bool *shown_events,
                   struct error *err)
{
    struct profile_trace *trace = &profile->traces[profile->trace_count - 1];
    struct shown shown = gather(weigher, profile, shown_events);
    struct value_type type = type_of(weigher, profile, &shown, trace->event);
    set_scales(weigher, profile, &shown, trace, type.unit);
    int status = adopt_types(profile, type, measure_of(weigher, type, &shown, trace->event), err);
    shown_free(&shown);
    return status;
}

void weigher_add_alternative(struct weigher *weigher, struct profile *profile, const bool *events,
                             const char *name)
{
    struct shown shown = gather(weigher, profile, events);
    struct profile_alternative added = {name, type_of(weigher, profile, &shown, name).unit};
    size_t index = 0;
    while (index < profile->alternative_count && profile->alternatives[index].event != name)
        index++;
    if (index == profile->alternative_count && shown.count)
        *PROFILE_APPEND(profile, alternative) = added;
    set_scales(weigher, profile, &shown, &(struct profile_trace){0}, added.unit);
    for (size_t i = 0; i < shown.count; i++)
        profile->sources[shown.sources[i]].alternative = (u32)index + 1;
    shown_free(&shown);
}

void weigher_free(struct weigher *weigher)
{
    free(weigher->by_source);
}
