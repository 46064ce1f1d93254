#include "record/waits/relay.h"

#include <errno.h>
#include <stdlib.h>

#include "record/builtin/waits.h"
#include "runtime/script/carry.h"
#include "stream/sideband.h"

enum {
    FEATURE_GROUP_DESC = 17,
    OPENING_MAX = RECORD_PAYLOAD_MAX + (16 << 20),
};

bool relay_is_switch_event(const struct stream_event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES;
}

static void flush(struct relay *relay)
{
    writer_bytes(relay->writer, relay->out.data, relay->out.size);
    relay->out.size = 0;
}

static int check_events(const struct stream_header *header, struct error *err)
{
    const u64 needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    for (size_t i = 0; i < header->event_count; i++)
        if (strcmp(header->events[i]->name, EVENT_BLOCKED) == 0)
            return fail(err, EINVAL, "its context switches have been turned into waits already");
    for (size_t i = 0; i < header->event_count; i++) {
        const struct perf_event_attr *attr = &header->events[i]->attr;
        if (attr->context_switch && attr->sample_id_all && (attr->sample_type & needed) == needed)
            return 0;
    }
    fail(err, EINVAL, "it was recorded without context switches");
    error_fix(err, "record with 'perfrec --thread-time', or with 'perf record --switch-events'");
    return -EINVAL;
}

static void shape_waits(struct relay *relay, const struct stream_header *header)
{
    struct perf_event_attr *wait = &relay->wait_attr;
    *wait = waits_attr();
    wait->use_clockid = header->events[0]->attr.use_clockid;
    wait->clockid = header->events[0]->attr.clockid;
    for (size_t i = 0; i < header->event_count; i++) {
        const struct perf_event_attr *attr = &header->events[i]->attr;
        if (!relay_is_switch_event(header->events[i]) || attr->exclude_kernel)
            continue;
        relay->has_switch_stacks = true;
        if (script_attr_is_marked(attr))
            script_mark_attr(wait);
        if (attr->sample_type & PERF_SAMPLE_REGS_USER)
            wait->sample_regs_user = attr->sample_regs_user;
    }
}

int relay_begin(struct relay *relay, const struct stream_header *header, struct error *err)
{
    int status = check_events(header, err);
    if (status < 0)
        return status;
    shape_waits(relay, header);
    struct buf events = {0};
    relay->event_count = header->event_count;
    relay->kept = xcalloc(header->event_count, sizeof *relay->kept);
    for (size_t i = 0; i < header->event_count && !relay->off_cpu; i++) {
        const struct stream_event *event = header->events[i];
        if (relay_is_switch_event(event))
            continue;
        struct stream_event *kept = &relay->kept[i];
        u64 id = kept->index = ID_FIRST_KEPT + i;
        kept->attr = event->attr;
        kept->attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
        kept->attr.sample_id_all = 1;
        kept->attr.context_switch = 0;
        header_encode_event(&events, &kept->attr, event->name, &id, 1);
        relay->first = relay->first ? relay->first : kept;
    }
    header_encode_event(&events, &relay->wait_attr, EVENT_BLOCKED, &(u64){ID_BLOCKED}, 1);
    if (!relay->off_cpu)
        header_encode_event(&events, &relay->wait_attr, EVENT_RUNNABLE, &(u64){ID_RUNNABLE}, 1);
    writer_bytes(relay->writer, events.data, events.size);
    buf_free(&events);
    relay->begun = true;
    flush(relay);
    return 0;
}

static const struct stream_event *kept_as(const struct relay *relay,
                                          const struct stream_event *event)
{
    bool kept = event->index < relay->event_count && relay->kept[event->index].index;
    return kept ? &relay->kept[event->index] : NULL;
}

static bool describes_old_events(const struct record *record)
{
    struct cursor in = record_body(record);
    u64 feature = record->type == RECORD_FEATURE ? cursor_u64(&in) : 0;
    return record->type == RECORD_ATTR || record->type == RECORD_ID_INDEX ||
           record->type == RECORD_EVENT_UPDATE || feature == FEATURE_EVENT_DESC ||
           feature == FEATURE_GROUP_DESC;
}

static void put_with_new_trailer(struct relay *relay, const struct record *record)
{
    struct cursor body = record_body(record);
    size_t trailer = record_trailer_size(&record->event->attr);
    if (cursor_left(&body) < trailer)
        return;
    const struct stream_event *event = kept_as(relay, record->event);
    event = event ? event : relay->first;
    struct sample_id who = record_who(record);
    who.id = event ? event->index : ID_BLOCKED;

    size_t begin = record_begin(&relay->out, record->type, record->misc);
    if (record->type == PERF_RECORD_LOST) {
        cursor_u64(&body);
        buf_u64(&relay->out, who.id);
    }
    buf_add(&relay->out, body.at, cursor_left(&body) - MIN(trailer, cursor_left(&body)));
    record_end(&relay->out, begin, event ? &event->attr : &relay->wait_attr, &who);
}

void relay_record(struct relay *relay, const struct record *record)
{
    if (record->type < RECORD_USER_START && record->event)
        put_with_new_trailer(relay, record);
    else if (!describes_old_events(record) && relay->out.size < OPENING_MAX)
        buf_add(&relay->out, record->data, record->size);
    if (relay->begun)
        flush(relay);
}

void relay_sample(struct relay *relay, const struct stream_event *event, struct sample *sample)
{
    const struct stream_event *kept = kept_as(relay, event);
    if (!kept)
        return;
    sample->who.id = kept->index;
    sample_encode(&relay->out, &kept->attr, sample);
    flush(relay);
}

void relay_wait(struct relay *relay, const struct buf *stack, u64 id, u64 begin, u64 length)
{
    if (!length || (relay->off_cpu && id == ID_RUNNABLE))
        return;
    waits_put(&relay->out, stack, id, begin, length);
    flush(relay);
}

void relay_free(struct relay *relay)
{
    free(relay->kept);
    buf_free(&relay->out);
}
