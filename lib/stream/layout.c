#include "stream/layout.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "stream/sideband.h"

enum {
    SECTION_MAX = 32 << 20
};

bool layout_keeps_feature(u64 feature)
{
    return feature != FEATURE_AUXTRACE && feature != FEATURE_DIR_FORMAT &&
           feature != FEATURE_COMPRESSED;
}

/* Replaces the contents of `out`. */
static bool read_section(int fd, struct file_section section, struct buf *out)
{
    out->size = 0;
    return section.size <= SECTION_MAX &&
           pread_all(fd, buf_extend(out, section.size), section.size, section.offset) >= 0;
}

static int read_events(int fd, const struct file_header *file, struct buf *records,
                       struct error *err)
{
    struct buf table = {0};
    struct buf ids = {0};
    bool good = file->attr_size >= PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) &&
                read_section(fd, file->attrs, &table);
    struct cursor entries = cursor_of(table.data, table.size);
    while (good && cursor_left(&entries) >= file->attr_size) {
        struct cursor entry = cursor_slice(&entries, file->attr_size - sizeof(struct file_section));
        struct file_section where;
        struct perf_event_attr attr;
        cursor_copy(&entries, &where, sizeof where);
        good = attr_take(&entry, &attr) && read_section(fd, where, &ids) &&
               records->size < SECTION_MAX;
        if (good)
            header_encode_event(records, &attr, NULL, (const u64 *)ids.data,
                                ids.size / sizeof(u64));
    }
    buf_free(&table);
    buf_free(&ids);
    return good ? 0 : fail(err, EBADMSG, "its table of events is damaged or cut off");
}

static void add_build_ids(struct buf *records, const struct buf *table)
{
    struct record entry;
    for (size_t at = 0; record_frame(table->data + at, table->size - at, &entry);
         at += entry.size) {
        struct build_id_record parsed;
        entry.type = RECORD_BUILD_ID; /* perf leaves it zero here */
        if (build_id_parse(&entry, &parsed))
            build_id_encode(records, &parsed);
    }
}

static void add_tracing_data(struct buf *records, const struct buf *data)
{
    size_t padding = -data->size % sizeof(u64);
    size_t begin = record_begin(records, RECORD_TRACING_DATA, 0);
    buf_u32(records, data->size + padding);
    record_end(records, begin, NULL, NULL);
    buf_add(records, data->data, data->size);
    buf_zeros(records, padding);
}

/* A feature that is cut off, or too long for a record, is left out: the samples matter more. */
static void read_features(int fd, const struct file_header *file, struct buf *records)
{
    struct buf bytes = {0};
    u64 at = file->data.offset + file->data.size;
    for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
        struct file_section where;
        if (!(file->features[0] >> feature & 1))
            continue;
        if (pread_all(fd, &where, sizeof where, at) < 0)
            break;
        at += sizeof where;
        if (!feature || !layout_keeps_feature(feature) || !read_section(fd, where, &bytes))
            continue;
        if (feature == FEATURE_BUILD_ID)
            add_build_ids(records, &bytes);
        else if (feature == FEATURE_TRACING_DATA)
            add_tracing_data(records, &bytes);
        else if (feature == FEATURE_EVENT_DESC && bytes.size > RECORD_SIZE_MAX / 2)
            header_encode_names(records, cursor_of(bytes.data, bytes.size));
        else
            header_encode_feature(records, feature, bytes.data, bytes.size);
    }
    buf_free(&bytes);
}

int layout_read(int fd, struct buf *records, struct file_section *data, struct error *err)
{
    struct file_header file;
    if (pread_all(fd, &file, sizeof file, 0) < 0)
        return fail(err, EBADMSG, "it ends inside its header");
    if (file.size < sizeof file)
        file.features[0] = 0;
    int status = read_events(fd, &file, records, err);
    if (status < 0)
        return status;
    if (file.data.size)
        read_features(fd, &file, records);
    *data = file.data;
    return 0;
}

bool layout_absorb(struct layout *layout, const struct record *record)
{
    header_apply(&layout->header, record, NULL);
    switch (record->type) {
    case RECORD_BUILD_ID:
        buf_add(&layout->build_ids, record->data, record->size);
        return true;
    case RECORD_TRACING_DATA: {
        struct cursor in = record_body(record);
        u32 size = cursor_u32(&in);
        layout->tracing_data.size = 0;
        buf_add(&layout->tracing_data, record->data + record->size - size, size);
        return true;
    }
    case RECORD_ATTR:
    case RECORD_FEATURE:
    case RECORD_EVENT_TYPE:
    case RECORD_EVENT_UPDATE:
        return true;
    default:
        return false;
    }
}

/* Made afresh, since a filter may have added events or changed what their samples hold. */
static void put_descriptions(struct buf *out, const struct stream_header *header)
{
    buf_u32(out, header->event_count);
    buf_u32(out, ATTR_WIRE_SIZE);
    for (size_t i = 0; i < header->event_count; i++) {
        const struct stream_event *event = header->events[i];
        attr_put(out, &event->attr);
        buf_u32(out, event->id_count);
        feature_put_string(out, event->name);
        buf_add(out, event->ids, event->id_count * sizeof(u64));
    }
}

static void put_features(const struct layout *layout, u64 base, struct file_header *file,
                         struct buf *tail)
{
    struct buf descriptions = {0};
    const struct buf *features[FEATURE_LIMIT];
    size_t count = 0;

    put_descriptions(&descriptions, &layout->header);
    for (unsigned i = 0; i < FEATURE_LIMIT; i++)
        features[i] = &layout->header.features[i];
    features[FEATURE_TRACING_DATA] = &layout->tracing_data;
    features[FEATURE_BUILD_ID] = &layout->build_ids;
    features[FEATURE_EVENT_DESC] = &descriptions;
    for (unsigned i = 0; i < FEATURE_LIMIT; i++)
        if (features[i]->data && layout_keeps_feature(i)) {
            file->features[0] |= 1ULL << i;
            features[count++] = features[i];
        }

    u64 offset = base + count * sizeof(struct file_section);
    for (size_t i = 0; i < count; i++) {
        buf_add(tail, &(struct file_section){offset, features[i]->size},
                sizeof(struct file_section));
        offset += features[i]->size;
    }
    for (size_t i = 0; i < count; i++)
        buf_add(tail, features[i]->data, features[i]->size);
    buf_free(&descriptions);
}

void layout_encode(const struct layout *layout, u64 data_size, struct file_header *file,
                   struct buf *tail)
{
    const struct stream_header *header = &layout->header;
    u64 base = sizeof *file + data_size;

    *file = (struct file_header){
        .size = sizeof *file,
        .attr_size = ATTR_WIRE_SIZE + sizeof(struct file_section),
        .data = {sizeof *file, data_size},
    };
    memcpy(file->magic, PERF_MAGIC, sizeof file->magic);
    put_features(layout, base, file, tail);
    buf_align(tail, sizeof(u64));

    file->attrs = (struct file_section){base + tail->size, header->event_count * file->attr_size};
    struct file_section ids = {file->attrs.offset + file->attrs.size, 0};
    for (size_t i = 0; i < header->event_count; i++) {
        ids.offset += ids.size;
        ids.size = header->events[i]->id_count * sizeof(u64);
        attr_put(tail, &header->events[i]->attr);
        buf_add(tail, &ids, sizeof ids);
    }
    for (size_t i = 0; i < header->event_count; i++)
        buf_add(tail, header->events[i]->ids, header->events[i]->id_count * sizeof(u64));
}

void layout_free(struct layout *layout)
{
    header_free(&layout->header);
    buf_free(&layout->build_ids);
    buf_free(&layout->tracing_data);
}
