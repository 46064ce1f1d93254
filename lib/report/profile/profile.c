#include "report/profile/profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/text.h"

const char *thread_state_name(enum thread_state state)
{
    return state == STATE_BLOCKED ? "blocked" : state == STATE_RUNNABLE ? "runnable" : "running";
}

static bool is_plain_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

const char *profile_string(struct profile *profile, const char *text)
{
    if (!text)
        return NULL;
    if (!is_plain_ascii(text)) {
        profile->scratch.size = 0;
        text_clean(&profile->scratch, text);
        text = buf_cstr(&profile->scratch);
    }
    return intern_get(&profile->strings, intern_string(&profile->strings, text));
}

static const char *label_for(struct profile *profile, const struct profile_function *function)
{
    const char *module = function->module;
    if (function->name && !function->file)
        return function->name;
    if (!function->name && module[0] == '[' && ends_with(module, "]"))
        return module;
    char *text = function->name    ? xformat("%s %s:%u", function->name, path_leaf(function->file),
                                             function->line)
                 : function->start ? xformat("[%s+0x%" PRIx64 "]", module, function->start)
                                   : xformat("[%s]", module);
    const char *label = profile_string(profile, text);
    free(text);
    return label;
}

u32 profile_function(struct profile *profile, struct profile_function function)
{
    function.name = profile_string(profile, function.name);
    function.module = profile_string(profile, function.module);
    function.file = profile_string(profile, function.file);
    u64 key[] = {(uintptr_t)function.name, (uintptr_t)function.module, (uintptr_t)function.file,
                 (u64)function.line << 32 | function.kind, function.start};
    u32 id = intern_add(&profile->function_keys, key, sizeof key);
    if (id < profile->function_count)
        return id;

    function.label = label_for(profile, &function);
    function.short_label = profile_string(profile, function.short_label);
    /* A thread that is named like a function is still no function. */
    u64 label_key = (uintptr_t)function.label + (function.kind == FRAME_LABEL);
    struct map_slot *first = map_put(&profile->function_by_label, label_key);
    if (!first->number)
        first->number = (u64)id + 1;
    function.namesake = (u32)(first->number - 1);
    *PROFILE_APPEND(profile, function) = function;
    return id;
}

u32 profile_label(struct profile *profile, const char *text, enum frame_kind kind)
{
    return profile_function(profile,
                            (struct profile_function){.name = text, .module = "", .kind = kind});
}

/* The hash stands for the row: comparing stacks would cost three more cache misses a sample, and a
 * million rows collide in one profile of thirty million. */
u64 profile_row_key(const struct profile *profile, const struct profile_sample *sample)
{
    const struct map *rows = &profile->row_by_key;
    u64 key =
        XXH3_64bits(sample->frames, sample->depth * sizeof(u32)) + sample->source * GOLDEN_RATIO;
    for (size_t probe = 0; rows->count && probe < 4; probe += 2)
        __builtin_prefetch(&rows->slots[(map_home(rows, key) + probe) & (rows->capacity - 1)]);
    return key;
}

u32 profile_row(struct profile *profile, const struct profile_sample *sample, u64 key)
{
    u32 source = sample->source;
    size_t size = sample->depth * sizeof(u32);
    struct map_slot *slot = map_put(&profile->row_by_key, key);
    if (!slot->number) {
        u32 stack = intern_add(&profile->stacks, sample->frames, size);
        *PROFILE_APPEND(profile, row) = (struct profile_row){.source = source, .stack = stack};
        slot->number = profile->row_count;
    }
    return (u32)(slot->number - 1);
}

u64 profile_told_length(const struct profile_source *source, u64 period)
{
    bool is_time = source->period_unit == UNIT_NANOSECONDS;
    return source->state != STATE_RUNNING || (is_time && period > 1) ? period : source->interval;
}

u64 profile_length(const struct profile *profile, const struct profile_sample *sample)
{
    const struct profile_source *source = &profile->sources[sample->source];
    u64 length = profile_told_length(source, sample->period);
    if (source->state != STATE_RUNNING)
        return length;
    length = length ? length : GUESSED_LENGTH;
    if (source->period_unit == UNIT_NANOSECONDS || source->mean_period == 0)
        return length;
    double share = (double)MAX(sample->period, 1) / source->mean_period;
    return rounded((double)length * share);
}

double profile_total(const struct profile *profile, bool base)
{
    double total = 0;
    for (size_t i = 0; i < profile->trace_count; i++)
        if (profile->traces[i].base == base)
            total += profile->traces[i].weight;
    return total;
}

static size_t count_traces(const struct profile *profile, bool base)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->trace_count; i++)
        count += profile->traces[i].base == base;
    return count;
}

bool profile_compares(const struct profile *profile)
{
    return count_traces(profile, true) > 0;
}

bool profile_sums(const struct profile *profile)
{
    return count_traces(profile, false) > 1;
}

const char *profile_container(const struct profile *profile, const struct profile_source *source)
{
    return map_get(&profile->traces[source->trace].containers, (u32)source->pid);
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < profile->trace_count; i++)
        map_free(&profile->traces[i].containers);
    free(profile->traces);
    free(profile->sources);
    free(profile->functions);
    free(profile->mappings);
    free(profile->locations);
    free(profile->rows);
    free(profile->moments);
    free(profile->alternatives);
    intern_free(&profile->stacks);
    timeline_free(&profile->timeline);
    intern_free(&profile->strings);
    intern_free(&profile->function_keys);
    map_free(&profile->function_by_label);
    map_free(&profile->row_by_key);
    buf_free(&profile->scratch);
    *profile = (struct profile){0};
}
