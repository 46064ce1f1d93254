/* What a stream says about itself: its events and its header features. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "base/msg.h"
#include "perfio/record.h"

/* Zero is empty. It owns everything here, and an event never moves. */
struct stream_header {
    struct stream_event **events;
    size_t event_count;
    size_t event_capacity;
    struct map event_by_id;
    struct buf features[FEATURE_LIMIT];
};

/* Learns from an ATTR, FEATURE, EVENT_UPDATE or EVENT_TYPE record, and ignores the others. */
int header_apply(struct stream_header *header, const struct record *record, struct error *err);
/* Fills in a kernel record's `event` and `time`. */
void header_attribute(const struct stream_header *header, struct record *record);
/* A string feature such as FEATURE_ARCH, or NULL. */
const char *header_string(const struct stream_header *header, unsigned feature);
void header_free(struct stream_header *header);

/* These append the records that open a stream. Several events need PERF_SAMPLE_IDENTIFIER and
 * distinct ids. `name` may be NULL. */
void header_encode_event(struct buf *out, const struct perf_event_attr *attr, const char *name,
                         const u64 *ids, size_t id_count);
void header_encode_string(struct buf *out, unsigned feature, const char *text);
/* This machine's host name, kernel release, architecture and CPU count. */
void header_encode_host(struct buf *out);
