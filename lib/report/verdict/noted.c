#include "report/verdict/noted.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "report/profile/events.h"

enum {
    NOTED_MAX = 256, /* of each kind */
};

/* Leaves `text` at what follows them. */
static bool take_numbers(char **text, u64 *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!*text || !parse_u64(strsep(text, " "), &numbers[i]) || numbers[i] > INT64_MAX)
            return false;
    return true;
}

static void add_time(struct noted_times *times, u64 pid, u64 ns, const char *text)
{
    if (times->count == NOTED_MAX)
        return;
    GROW(times->items, times->capacity, times->count + 1);
    times->items[times->count++] = (struct noted_time){(s32)pid, ns, xstrdup(text ? text : "")};
}

static void take_quota(struct noted_quota *quota, const u64 *numbers, const char *cgroup)
{
    free(quota->cgroup);
    quota->cgroup = xstrdup(cgroup ? cgroup : "");
    quota->millicores = numbers[0];
    quota->periods = MAX(numbers[1], numbers[2]);
    quota->throttled_periods = numbers[2];
    quota->throttled_ns = numbers[3];
    quota->stretch_count = 0;
}

/* What was noted before a window was cut is of the whole recording. */
static void forget_totals(struct noted_accounts *accounts)
{
    struct noted_accounts kept = {.collector = accounts->collector, .rates = accounts->rates};
    accounts->collector = accounts->rates = (struct map){0};
    noted_free(accounts);
    *accounts = kept;
}

bool noted_take_fact(struct noted_accounts *accounts, const char *key, char *value)
{
    struct noted_quota *quota = &accounts->quota;
    u64 numbers[5];
    if (strcmp(key, "window") == 0)
        forget_totals(accounts);
    if (strcmp(key, "cpu-time") == 0 && take_numbers(&value, numbers, 5)) {
        accounts->known = numbers[0] <= numbers[1];
        accounts->window = (struct stretch){numbers[0], numbers[1]};
        accounts->cpu_ns = numbers[2];
        accounts->system_ns = MIN(numbers[3], numbers[2]);
        accounts->threads = numbers[4];
    } else if (strcmp(key, "cpu-process") == 0 && take_numbers(&value, numbers, 2)) {
        add_time(&accounts->processes, numbers[0], numbers[1], value);
    } else if (strcmp(key, "unsampled") == 0 && take_numbers(&value, numbers, 1)) {
        add_time(&accounts->unsampled, 0, numbers[0], value);
    } else if (strcmp(key, "switches") == 0 && take_numbers(&value, numbers, 1)) {
        accounts->switches = numbers[0];
    } else if (strcmp(key, "collector") == 0 && take_numbers(&value, numbers, 1)) {
        map_put(&accounts->collector, numbers[0]);
    } else if (strcmp(key, "rate-from") == 0 && take_numbers(&value, numbers, 2)) {
        if (accounts->rates.count < NOTED_MAX)
            map_put(&accounts->rates, numbers[0])->number = numbers[1];
    } else if (strcmp(key, "cpu-quota") == 0 && take_numbers(&value, numbers, 4)) {
        take_quota(quota, numbers, value);
    } else if (strcmp(key, "cpu-throttled") == 0 && take_numbers(&value, numbers, 2)) {
        GROW(quota->stretches, quota->stretch_capacity, quota->stretch_count + 1);
        quota->stretches[quota->stretch_count++] = (struct stretch){numbers[0], numbers[1]};
    } else {
        return false;
    }
    return true;
}

static bool is_clock(const struct stream_event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
            event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

/* The kernel sets their period so that a busy CPU gives the rate. */
static bool is_cycles_at_a_rate(const struct stream_event *event)
{
    return event->attr.freq && event->attr.sample_freq &&
           (events_match(event, "cycles") || events_match(event, "cpu-cycles") ||
            events_match(event, "ref-cycles"));
}

void noted_choose_event(struct noted_accounts *accounts, const struct stream_header *header)
{
    bool blocked = false, runnable = false;
    accounts->event_chosen = true;
    for (size_t i = 0; i < header->event_count; i++) {
        const struct stream_event *event = header->events[i];
        blocked |= events_state(event) == STATE_BLOCKED;
        runnable |= events_state(event) == STATE_RUNNABLE;
        if (accounts->event ? is_clock(event) && !is_clock(accounts->event)
                            : is_clock(event) || is_cycles_at_a_rate(event))
            accounts->event = event;
    }
    /* A recording of blocked time alone may still describe a clock. */
    if (blocked && !runnable)
        accounts->event = NULL;
}

u64 noted_period(const struct noted_accounts *accounts)
{
    const struct perf_event_attr *attr = &accounts->event->attr;
    return MAX(attr->freq ? NS_PER_SECOND / MAX(attr->sample_freq, 1) : attr->sample_period, 1);
}

static u64 length_at_rate(const struct noted_accounts *accounts, u64 time)
{
    u64 length = noted_period(accounts);
    MAP_EACH(slot, &accounts->rates)
    {
        if (slot->key <= time && slot->number)
            length = MAX(length, NS_PER_SECOND / slot->number);
    }
    return length;
}

void noted_add_sample(struct noted_accounts *accounts, const struct stream_event *event,
                      const struct sample *sample)
{
    const struct stream_event *chosen = accounts->event;
    /* perf has an event for each cgroup, and a hybrid CPU one of cycles for each kind of core. */
    bool measures = event == chosen || (chosen && strcmp(event->name, chosen->name) == 0) ||
                    (chosen && !is_clock(chosen) && is_cycles_at_a_rate(event) &&
                     strchr(event->name, '/') && strchr(chosen->name, '/'));
    if (!measures || sample->who.pid <= 0 || sample->who.time < accounts->window.begin ||
        sample->who.time > accounts->window.end ||
        map_find(&accounts->collector, (u64)sample->who.pid))
        return;
    bool timed = is_clock(event) && (event->attr.sample_type & PERF_SAMPLE_PERIOD);
    u64 length = timed ? sample->period : length_at_rate(accounts, sample->who.time);
    accounts->samples++;
    accounts->sampled_ns += length;
    map_put(&accounts->sampled_by_pid, (u64)sample->who.pid)->number += length;
}

double noted_covered_percent(const struct noted_accounts *accounts)
{
    if (!accounts->known || !accounts->event || accounts->cpu_ns < noted_period(accounts))
        return NAN;
    return 100 * (double)accounts->sampled_ns / (double)accounts->cpu_ns;
}

static void free_times(struct noted_times *times)
{
    for (size_t i = 0; i < times->count; i++)
        free(times->items[i].text);
    free(times->items);
}

void noted_free(struct noted_accounts *accounts)
{
    free_times(&accounts->processes);
    free_times(&accounts->unsampled);
    map_free(&accounts->collector);
    map_free(&accounts->rates);
    map_free(&accounts->sampled_by_pid);
    free(accounts->quota.cgroup);
    free(accounts->quota.stretches);
}
