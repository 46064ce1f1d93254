/* The records of perf's stream, and the events that they belong to. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"

/* Record types that perf adds to the kernel's. */
enum {
    RECORD_USER_START = 64,
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE = 71,
    RECORD_THREAD_MAP = 73,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_FINISHED_INIT = 82,
    RECORD_COMPRESSED2 = 83,
};

/* Header features. */
enum {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OSRELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_NRCPUS = 7,
    FEATURE_CMDLINE = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_AUXTRACE = 18,
    FEATURE_CLOCKID = 23,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_COMPRESSED = 27,
    FEATURE_CLOCK_DATA = 29,
    FEATURE_LIMIT = 32, /* perf 6.1 aborts on any from here on */
};

enum {
    RECORD_HEADER_SIZE = sizeof(struct perf_event_header),
    RECORD_SIZE_MAX = 0xffff,
    RECORD_PAYLOAD_MAX = 128 << 20,
};

/* Samples of these events stand for waits: `time` is when the wait began and `period` is its
 * length in nanoseconds. Both are PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT, as in perf. */
#define EVENT_BLOCKED "offcpu-time"
#define EVENT_RUNNABLE "runqueue-time"
/* Likewise, for a lock. Where its holder is known, the chain is the holder's, then one more
 * PERF_CONTEXT_USER, then the waiter's, which begins with its own. */
#define EVENT_LOCKED "lock-time"

struct stream_event {
    struct perf_event_attr attr;
    char *name; /* never NULL; a later record may replace it */
    u64 *ids;
    size_t id_count;
    size_t index; /* in the order of the stream's attr records */
};

/* A view of one record. Whoever returned it owns the bytes, until its next call. */
struct record {
    u32 type;
    u16 misc;
    const u8 *data; /* from the header on, at any alignment */
    size_t size;    /* with the payload that follows TRACING_DATA and AUXTRACE */
    u64 time;       /* 0 if it has none */
    /* Set for every sample, and for the kernel's other records once any event is known. */
    const struct stream_event *event;
};

/* What follows the record's header. */
static inline struct cursor record_body(const struct record *record)
{
    struct cursor body = cursor_of(record->data, record->size);
    cursor_take(&body, RECORD_HEADER_SIZE);
    return body;
}

/* Views the record at the front of `data`. False if it is not all there: `size` is then what it
 * needs at least, or 0 if its header makes no sense. */
static inline bool record_frame(const u8 *data, size_t available, struct record *record)
{
    struct cursor in = cursor_of(data, available);
    struct perf_event_header header;
    cursor_copy(&in, &header, sizeof header);
    *record = (struct record){header.type, header.misc, data, RECORD_HEADER_SIZE, 0, NULL};
    if (in.bad)
        return false;
    u64 payload = header.type == RECORD_TRACING_DATA ? cursor_u32(&in)
                  : header.type == RECORD_AUXTRACE   ? cursor_u64(&in)
                                                     : 0;
    bool sane = header.size >= (size_t)(in.at - data) && payload <= RECORD_PAYLOAD_MAX;
    record->size = sane || (in.bad && header.size > available) ? header.size + payload : 0;
    return record->size && record->size <= available;
}

/* Who, when and where: the front of a sample, or the trailer of any other kernel record.
 * A field that the event does not record is 0, or -1 for pid, tid and cpu. */
struct sample_id {
    s32 pid;
    s32 tid;
    u64 time;
    u64 id;
    u64 stream_id;
    s32 cpu;
};
