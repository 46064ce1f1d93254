#include "profile/events.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"

static bool is_named(const char *full, const char *name)
{
    return starts_with(full, name) && strchr(":/", full[strlen(name)]);
}

enum thread_state events_state(const struct stream_event *event)
{
    if (is_named(event->name, EVENT_BLOCKED))
        return STATE_BLOCKED;
    return is_named(event->name, EVENT_RUNNABLE) ? STATE_RUNNABLE : STATE_RUNNING;
}

static bool is_software(const struct stream_event *event, u64 config)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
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

void events_describe(struct profile *profile, const struct stream_event *event,
                     struct profile_source *source)
{
    const struct perf_event_attr *attr = &event->attr;
    source->event = profile_string(profile, event->name);
    source->event_index = (u32)event->index;
    source->state = events_state(event);
    source->chains = attr->sample_type & PERF_SAMPLE_CALLCHAIN;
    source->clock =
        is_software(event, PERF_COUNT_SW_CPU_CLOCK) || is_software(event, PERF_COUNT_SW_TASK_CLOCK);
    if (attr->freq && attr->sample_freq)
        source->interval = NS_PER_SECOND / attr->sample_freq;
    else if (source->clock)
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

/* Of the events shown, the one with most samples; any running one comes before waits. */
static int leader_of(const struct stream_header *header, const u64 *counts, const bool *shown)
{
    int leader = -1;
    u64 best = 0;
    for (size_t i = 0; i < header->event_count; i++) {
        if (!shown[i] || !counts[i])
            continue;
        bool runs = events_state(header->events[i]) == STATE_RUNNING;
        u64 score = (u64)runs << 63 | count_by_name(header, counts, i);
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

int events_choose(const struct stream_header *header, const u64 *counts, const char *name,
                  bool *shown, struct error *err)
{
    for (size_t i = 0; i < header->event_count; i++)
        shown[i] = !name || events_match(header->events[i], name);
    int leader = leader_of(header, counts, shown);
    for (size_t i = 0; !name && leader >= 0 && i < header->event_count; i++)
        shown[i] = events_state(header->events[i]) != STATE_RUNNING ||
                   strcmp(header->events[i]->name, header->events[leader]->name) == 0;

    struct buf hidden = {0};
    list_hidden(&hidden, header, counts, shown);
    if (leader < 0) {
        leader = fail(err, ENODATA, "no samples of the event '%s'", name ? name : "");
        error_fix(err, "choose among %s", buf_cstr(&hidden));
    } else if (!name && hidden.size) {
        msg_note("showing %s, which has the most samples; --event chooses %s, or " EVENTS_ALL,
                 header->events[leader]->name, buf_cstr(&hidden));
    }
    buf_free(&hidden);
    return leader;
}
