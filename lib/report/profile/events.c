#include "report/profile/events.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "stream/memory/change.h"

static bool is_named(const char *full, const char *name)
{
    return starts_with(full, name) && strchr(":/", full[strlen(name)]);
}

enum thread_state events_state(const struct stream_event *event)
{
    if (is_named(event->name, EVENT_BLOCKED) || is_named(event->name, EVENT_LOCKED))
        return STATE_BLOCKED;
    return is_named(event->name, EVENT_RUNNABLE) ? STATE_RUNNABLE : STATE_RUNNING;
}

static bool is_software(const struct stream_event *event, u64 config)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static bool is_clock(const struct stream_event *event)
{
    return is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
           is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

/* The upper half of the config picks one kind of core. */
static bool is_cycles(const struct stream_event *event)
{
    u32 config = (u32)event->attr.config;
    return event->attr.type == PERF_TYPE_HARDWARE &&
           (config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_REF_CPU_CYCLES);
}

/* Of the events whose periods are bytes, the first to show has the highest; others have 0. */
static unsigned rank_in_bytes(const struct stream_event *event)
{
    static const char *const names[] = {EVENT_GROWN, EVENT_ALLOCATED, EVENT_HELD};
    for (unsigned i = 0; i < COUNT_OF(names); i++)
        if (is_named(event->name, names[i]))
            return i + 1;
    return 0;
}

static enum value_unit period_unit(const struct stream_event *event)
{
    if (is_clock(event) || events_state(event) != STATE_RUNNING)
        return UNIT_NANOSECONDS;
    if (is_named(event->name, EVENT_FOLDED))
        return UNIT_SAMPLES;
    return rank_in_bytes(event) ? UNIT_BYTES : UNIT_EVENTS;
}

bool events_vary(const struct stream_header *header)
{
    for (size_t i = 0; i < header->event_count; i++) {
        const struct stream_event *event = header->events[i];
        if (period_unit(event) != UNIT_NANOSECONDS && !is_software(event, PERF_COUNT_SW_DUMMY) &&
            event->attr.sample_type & PERF_SAMPLE_PERIOD)
            return true;
    }
    return false;
}

bool events_have_waits(const struct stream_header *header)
{
    for (size_t i = 0; i < header->event_count; i++)
        if (events_state(header->events[i]) != STATE_RUNNING)
            return true;
    return false;
}

bool events_compete(const struct stream_header *header)
{
    const char *first = NULL;
    for (size_t i = 0; i < header->event_count; i++) {
        const struct stream_event *event = header->events[i];
        if (events_state(event) != STATE_RUNNING || is_software(event, PERF_COUNT_SW_DUMMY))
            continue;
        if (first && strcmp(first, event->name) != 0)
            return true;
        first = event->name;
    }
    return false;
}

bool events_match(const struct stream_event *event, const char *name)
{
    const char *slash = strchr(event->name, '/');
    return strcmp(name, EVENTS_ALL) == 0 || is_named(event->name, name) ||
           (slash && is_named(slash + 1, name));
}

/* The length of the name before its modifiers. Sets `sides`: 1 for user code, 2 for the kernel. */
static size_t split_name(const char *name, unsigned *sides)
{
    const char *colon = strrchr(name, ':'), *slash = strrchr(name, '/');
    const char *mark = slash ? slash : colon;
    if (!mark || mark[1 + strspn(mark + 1, "ukhIGHpPSDWe")])
        mark = strchr(name, '\0');
    *sides = (strchr(mark, 'u') ? 1 : 0) | (strchr(mark, 'k') ? 2 : 0);
    *sides = *sides ? *sides : 3;
    return (size_t)(mark - name);
}

bool events_are_alike(const char *one, const char *other)
{
    if (strcmp(one, EVENT_FOLDED) == 0 || strcmp(other, EVENT_FOLDED) == 0)
        return true;
    unsigned sides[2];
    size_t length = split_name(one, &sides[0]);
    return length == split_name(other, &sides[1]) && sides[0] == sides[1] &&
           memcmp(one, other, length) == 0;
}

void events_describe(struct profile *profile, const struct stream_event *event,
                     struct profile_source *source)
{
    const struct perf_event_attr *attr = &event->attr;
    source->event = profile_string(profile, event->name);
    source->event_index = (u32)event->index;
    source->state = events_state(event);
    source->chains = attr->sample_type & PERF_SAMPLE_CALLCHAIN;
    source->period_unit = period_unit(event);
    source->samples_cpu_time = is_clock(event) || is_cycles(event);
    source->is_folded = source->period_unit == UNIT_SAMPLES;
    profile->has_threads |= !source->is_folded;
    profile->has_fractions |= source->is_folded && attr->sample_period > 1;
    if (source->is_folded)
        source->amount_per_weight = (double)MAX(attr->sample_period, 1);
    else if (attr->freq && attr->sample_freq)
        source->interval = NS_PER_SECOND / attr->sample_freq;
    else if (is_clock(event) && attr->sample_period > 1)
        source->interval = attr->sample_period;
}

/* Events of one name count as one: a recorder may open an event once for each kind of core. */
static u64 count_by_name(const struct stream_header *header, const u64 *counts, size_t index)
{
    u64 count = 0;
    for (size_t i = 0; i < header->event_count; i++)
        if (strcmp(header->events[i]->name, header->events[index]->name) == 0)
            count += counts[i];
    return count;
}

/* Of the events shown, the one with most samples; sizes come before other events, and waits last.
 */
static int leader_of(const struct stream_header *header, const u64 *counts, const bool *shown)
{
    int leader = -1;
    u64 best = 0;
    for (size_t i = 0; i < header->event_count; i++) {
        if (!shown[i] || !counts[i])
            continue;
        bool runs = events_state(header->events[i]) == STATE_RUNNING;
        u64 score = (u64)runs << 63 | (u64)rank_in_bytes(header->events[i]) << 61 |
                    count_by_name(header, counts, i);
        if (score > best) {
            best = score;
            leader = (int)i;
        }
    }
    return leader;
}

static void list_hidden(struct buf *out, const struct stream_header *header, const u64 *counts,
                        const bool *shown)
{
    for (size_t i = 0; i < header->event_count; i++)
        if (counts[i] && !shown[i])
            buf_printf(out, "%s%s (%" PRIu64 ")", out->size ? ", " : "", header->events[i]->name,
                       counts[i]);
}

int events_select(const struct stream_header *header, const u64 *counts, const char *name,
                  bool *shown)
{
    for (size_t i = 0; i < header->event_count; i++)
        shown[i] = !name || events_match(header->events[i], name);
    int leader = leader_of(header, counts, shown);
    for (size_t i = 0; !name && leader >= 0 && i < header->event_count; i++)
        shown[i] = events_state(header->events[i]) != STATE_RUNNING ||
                   strcmp(header->events[i]->name, header->events[leader]->name) == 0;
    return leader;
}

int events_choose(const struct stream_header *header, const u64 *counts, const char *name,
                  bool *shown, struct error *err)
{
    int leader = events_select(header, counts, name, shown);
    struct buf hidden = {0};
    list_hidden(&hidden, header, counts, shown);
    if (leader < 0) {
        leader = fail(err, ENODATA, "no samples of the event '%s'", name ? name : "");
        error_fix(err, "choose among %s", buf_cstr(&hidden));
    } else if (!name && hidden.size) {
        msg_note("showing %s%s; --event chooses %s, or " EVENTS_ALL, header->events[leader]->name,
                 rank_in_bytes(header->events[leader]) ? "" : ", which has the most samples",
                 buf_cstr(&hidden));
    }
    if (leader >= 0 && is_named(header->events[leader]->name, EVENT_GROWN))
        msg_note(
            "'grown' blames whoever touched a page first, who may not be the one that keeps it");
    buf_free(&hidden);
    return leader;
}
