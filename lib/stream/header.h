/* What a stream says about itself: its events and its header features. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "base/msg.h"
#include "stream/record.h"

/* Zero is empty. It owns everything here, and an event never moves. */
struct stream_header {
    struct stream_event **events;
    size_t event_count;
    size_t event_capacity;
    struct map event_by_id;
    bool ids_continue; /* the last ATTR record was full, so the next may hold more of its ids */
    struct buf features[FEATURE_LIMIT]; /* `data` is NULL for one that the stream lacks */
};

/* Learns from an ATTR, FEATURE, EVENT_UPDATE or EVENT_TYPE record, and ignores the others. */
int header_apply(struct stream_header *header, const struct record *record, struct error *err);
/* Fills in a kernel record's `event` and `time`. */
void header_attribute(const struct stream_header *header, struct record *record);
/* A string feature such as FEATURE_ARCH, or NULL. */
const char *header_string(const struct stream_header *header, unsigned feature);
/* A record's time as nanoseconds since 1970, or 0 if the stream does not relate its clock to that.
 */
s64 header_wall_time(const struct stream_header *header, u64 time);
void header_free(struct stream_header *header);

/* These append the records that open a stream. Several events need PERF_SAMPLE_IDENTIFIER and
 * distinct ids. `name` may be NULL. */
void header_encode_event(struct buf *out, const struct perf_event_attr *attr, const char *name,
                         const u64 *ids, size_t id_count);
/* Only the names out of FEATURE_EVENT_DESC, whose lists of ids can outgrow a record. */
void header_encode_names(struct buf *out, struct cursor descriptions);
void header_encode_feature(struct buf *out, unsigned feature, const void *data, size_t size);
void header_encode_string(struct buf *out, unsigned feature, const char *text);
/* This machine's host name, kernel release, architecture and CPU count, and the time of day
 * on CLOCK_MONOTONIC, which the events must use. */
void header_encode_host(struct buf *out);

/* Pieces of the above. An attr is always written at ATTR_WIRE_SIZE, whatever it was read at. */
enum {
    ATTR_WIRE_SIZE = 128, /* the only size that perf before 6.5 reads from a pipe */
    ATTR_IDS_MAX = (RECORD_SIZE_MAX - RECORD_HEADER_SIZE - ATTR_WIRE_SIZE) / sizeof(u64),
};
bool attr_take(struct cursor *in, struct perf_event_attr *attr);
void attr_put(struct buf *out, const struct perf_event_attr *attr);
void feature_put_string(struct buf *out, const char *text);
