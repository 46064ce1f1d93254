#include "stream/header.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "stream/sideband.h"

enum {
    UPDATE_NAME = 2,
    EVENTS_MAX = 4096,
    EVENT_NAME_MAX = 1024,
    STRING_ALIGNMENT = 64,
};

bool attr_take(struct cursor *in, struct perf_event_attr *attr)
{
    struct cursor ahead = *in;
    cursor_u32(&ahead);
    u32 size = cursor_u32(&ahead);
    size = size ? size : PERF_ATTR_SIZE_VER0;
    const void *bytes = cursor_take(in, size);
    *attr = (struct perf_event_attr){0};
    if (!bytes || size < PERF_ATTR_SIZE_VER0)
        return false;
    memcpy(attr, bytes, MIN(size, sizeof *attr));
    attr->size = sizeof *attr;
    return true;
}

void attr_put(struct buf *out, const struct perf_event_attr *attr)
{
    union {
        struct perf_event_attr attr;
        u8 bytes[ATTR_WIRE_SIZE];
    } wire;
    memset(&wire, 0, sizeof wire);
    wire.attr = *attr;
    wire.attr.size = ATTR_WIRE_SIZE;
    buf_add(out, wire.bytes, sizeof wire.bytes);
}

/* As perf names an event that the stream does not. */
static char *default_name(const struct perf_event_attr *attr)
{
    static const char *const hardware[] = {"cycles",
                                           "instructions",
                                           "cache-references",
                                           "cache-misses",
                                           "branches",
                                           "branch-misses",
                                           "bus-cycles",
                                           "stalled-cycles-frontend",
                                           "stalled-cycles-backend",
                                           "ref-cycles"};
    static const char *const software[] = {
        "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"};
    unsigned long long config = attr->config;

    if (attr->type == PERF_TYPE_HARDWARE && (u32)config < COUNT_OF(hardware))
        return xstrdup(hardware[(u32)config]);
    if (attr->type == PERF_TYPE_SOFTWARE && config < COUNT_OF(software))
        return xstrdup(software[config]);
    if (attr->type == PERF_TYPE_RAW)
        return xformat("r%llx", config);
    return xformat("type%u/config=%#llx/", attr->type, config);
}

static struct stream_event *add_event(struct stream_header *header,
                                      const struct perf_event_attr *attr)
{
    struct stream_event *event = xcalloc(1, sizeof *event);
    event->attr = *attr;
    event->name = default_name(attr);
    event->index = header->event_count;
    GROW(header->events, header->event_capacity, header->event_count + 1);
    header->events[header->event_count++] = event;
    return event;
}

static int apply_attr(struct stream_header *header, struct cursor in, struct error *err)
{
    struct perf_event_attr attr;
    if (!attr_take(&in, &attr))
        return fail(err, EBADMSG, "an event's description is damaged");
    if (header->event_count >= EVENTS_MAX)
        return fail(err, E2BIG, "it has more than %d events", EVENTS_MAX);

    struct stream_event *event =
        header->ids_continue ? header->events[header->event_count - 1] : NULL;
    if (!event || event->attr.type != attr.type || event->attr.config != attr.config)
        event = add_event(header, &attr);
    size_t count = cursor_left(&in) / sizeof(u64);
    header->ids_continue = count == ATTR_IDS_MAX;
    event->ids = xrealloc(event->ids, event->id_count + count + 1, sizeof(u64));
    while (count--) {
        u64 id = cursor_u64(&in);
        event->ids[event->id_count++] = id;
        map_put(&header->event_by_id, id)->pointer = event;
    }
    return 0;
}

static void rename_event(struct stream_event *event, struct cursor name)
{
    if (!event || !cursor_left(&name) || !name.at[0])
        return;
    free(event->name);
    event->name = xstrndup((const char *)name.at, MIN(cursor_left(&name), EVENT_NAME_MAX));
}

/* Reads one entry of FEATURE_EVENT_DESC. `id` is its first, or 0. */
static bool take_description(struct cursor *in, u32 attr_size, struct cursor *name, u64 *id)
{
    cursor_take(in, attr_size);
    u32 id_count = cursor_u32(in);
    *name = cursor_slice(in, cursor_u32(in));
    const void *ids = cursor_array(in, id_count, sizeof(u64));
    *id = ids && id_count ? u64_at(ids, 0) : 0;
    return !in->bad;
}

static void apply_descriptions(struct stream_header *header, struct cursor in)
{
    u32 count = cursor_u32(&in);
    u32 attr_size = cursor_u32(&in);
    struct cursor name;
    u64 id;
    for (u32 i = 0; i < count && take_description(&in, attr_size, &name, &id); i++) {
        if (id)
            rename_event(map_get(&header->event_by_id, id), name);
        else if (i < header->event_count)
            rename_event(header->events[i], name);
    }
}

static void apply_feature(struct stream_header *header, struct cursor in)
{
    u64 feature = cursor_u64(&in);
    if (in.bad || !feature || feature >= FEATURE_LIMIT)
        return;
    struct buf *kept = &header->features[feature];
    kept->size = 0;
    memcpy(buf_extend(kept, cursor_left(&in)), in.at, cursor_left(&in));
    if (feature == FEATURE_EVENT_DESC)
        apply_descriptions(header, in);
}

static struct stream_event *event_with_id(const struct stream_header *header, u64 id)
{
    return header->event_count == 1 ? header->events[0] : map_get(&header->event_by_id, id);
}

int header_apply(struct stream_header *header, const struct record *record, struct error *err)
{
    struct cursor in = record_body(record);
    switch (record->type) {
    case RECORD_ATTR:
        return apply_attr(header, in, err);
    case RECORD_FEATURE:
        apply_feature(header, in);
        break;
    case RECORD_EVENT_UPDATE:
        if (cursor_u64(&in) == UPDATE_NAME) {
            u64 id = cursor_u64(&in);
            rename_event(event_with_id(header, id), in);
        }
        break;
    case RECORD_EVENT_TYPE: {
        u64 config = cursor_u64(&in);
        for (size_t i = 0; i < header->event_count; i++)
            if (header->events[i]->attr.type == PERF_TYPE_TRACEPOINT &&
                header->events[i]->attr.config == config)
                rename_event(header->events[i], in);
        break;
    }
    default:
        break;
    }
    return 0;
}

/* A sample's field that comes after whichever of `before` the event records. */
static u64 sample_field(const struct record *record, u64 type, u64 before)
{
    struct cursor in = record_body(record);
    for (u64 bits = type & before; bits; bits &= bits - 1)
        cursor_u64(&in);
    return cursor_u64(&in);
}

/* All of a stream's events keep the id at the same place, so the first one tells where. */
static u64 record_id(const struct record *record)
{
    if (record->type != PERF_RECORD_SAMPLE)
        return record_who(record).id;
    u64 type = record->event->attr.sample_type;
    if (type & PERF_SAMPLE_IDENTIFIER)
        return sample_field(record, type, 0);
    u64 before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    return type & PERF_SAMPLE_ID ? sample_field(record, type, before) : 0;
}

void header_attribute(const struct stream_header *header, struct record *record)
{
    if (record->type >= RECORD_USER_START || !header->event_count)
        return;
    record->event = header->events[0];
    if (header->event_count > 1) {
        const struct stream_event *event = event_with_id(header, record_id(record));
        if (event)
            record->event = event;
    }
    u64 type = record->event->attr.sample_type;
    if (record->type != PERF_RECORD_SAMPLE)
        record->time = record_who(record).time;
    else if (type & PERF_SAMPLE_TIME)
        record->time =
            sample_field(record, type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID);
    if (record->time == UINT64_MAX)
        record->time = 0;
}

const char *header_string(const struct stream_header *header, unsigned feature)
{
    if (feature >= FEATURE_LIMIT)
        return NULL;
    struct cursor in = cursor_of(header->features[feature].data, header->features[feature].size);
    cursor_u32(&in);
    return cursor_string(&in);
}

enum {
    CLOCK_DATA_VERSION = 1
};

/* FEATURE_CLOCK_DATA: one moment, on two clocks. */
struct clock_data {
    u32 version;
    u32 clock;
    u64 wall_time;
    u64 time;
};

s64 header_wall_time(const struct stream_header *header, u64 time)
{
    const struct buf *feature = &header->features[FEATURE_CLOCK_DATA];
    struct cursor in = cursor_of(feature->data, feature->size);
    struct clock_data moment = {0};
    cursor_copy(&in, &moment, sizeof moment);
    if (in.bad || moment.version != CLOCK_DATA_VERSION || !time)
        return 0;
    u64 wall_time = moment.wall_time + (time - moment.time);
    return wall_time < (u64)INT64_MAX / 2 ? (s64)wall_time : 0;
}

void header_free(struct stream_header *header)
{
    for (size_t i = 0; i < header->event_count; i++) {
        free(header->events[i]->name);
        free(header->events[i]->ids);
        free(header->events[i]);
    }
    free(header->events);
    map_free(&header->event_by_id);
    for (size_t i = 0; i < FEATURE_LIMIT; i++)
        buf_free(&header->features[i]);
    *header = (struct stream_header){0};
}

static void encode_name(struct buf *out, u64 id, struct cursor name)
{
    size_t begin = record_begin(out, RECORD_EVENT_UPDATE, 0);
    buf_u64(out, UPDATE_NAME);
    buf_u64(out, id);
    buf_add(out, name.at, cursor_left(&name));
    buf_u8(out, 0);
    record_end(out, begin, NULL, NULL);
}

void header_encode_event(struct buf *out, const struct perf_event_attr *attr, const char *name,
                         const u64 *ids, size_t id_count)
{
    /* Ids that overflow one record go on in the next; one that is not full ends them. */
    for (size_t done = 0, count = ATTR_IDS_MAX; count == ATTR_IDS_MAX; done += count) {
        count = MIN(id_count - done, ATTR_IDS_MAX);
        size_t begin = record_begin(out, RECORD_ATTR, 0);
        attr_put(out, attr);
        if (count)
            buf_add(out, ids + done, count * sizeof *ids);
        record_end(out, begin, NULL, NULL);
    }
    if (name)
        encode_name(out, id_count ? ids[0] : 0, cursor_of(name, strlen(name)));
}

void header_encode_names(struct buf *out, struct cursor in)
{
    u32 left = cursor_u32(&in);
    u32 attr_size = cursor_u32(&in);
    struct cursor name;
    u64 id;
    while (left-- && take_description(&in, attr_size, &name, &id))
        encode_name(out, id, name);
}

void header_encode_feature(struct buf *out, unsigned feature, const void *data, size_t size)
{
    size_t begin = record_begin(out, RECORD_FEATURE, 0);
    buf_u64(out, feature);
    buf_add(out, data, size);
    record_end(out, begin, NULL, NULL);
}

void feature_put_string(struct buf *out, const char *text)
{
    size_t length = strlen(text);
    size_t padding = STRING_ALIGNMENT - length % STRING_ALIGNMENT;
    buf_u32(out, length + padding);
    buf_add(out, text, length);
    buf_zeros(out, padding);
}

void header_encode_string(struct buf *out, unsigned feature, const char *text)
{
    struct buf string = {0};
    feature_put_string(&string, text);
    header_encode_feature(out, feature, string.data, string.size);
    buf_free(&string);
}

void header_encode_host(struct buf *out)
{
    struct utsname host;
    if (uname(&host) == 0) {
        header_encode_string(out, FEATURE_HOSTNAME, host.nodename);
        header_encode_string(out, FEATURE_OSRELEASE, host.release);
        header_encode_string(out, FEATURE_ARCH, host.machine);
    }
    const u32 cpus[] = {sysconf(_SC_NPROCESSORS_CONF), sysconf(_SC_NPROCESSORS_ONLN)};
    header_encode_feature(out, FEATURE_NRCPUS, cpus, sizeof cpus);
    struct clock_data now = {CLOCK_DATA_VERSION, CLOCK_MONOTONIC, clock_ns(CLOCK_REALTIME),
                             clock_ns(CLOCK_MONOTONIC)};
    header_encode_feature(out, FEATURE_CLOCK_DATA, &now, sizeof now);
}
