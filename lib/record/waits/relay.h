/* Writes the stream again with other events: context switches go, and waits come. perf tells
 * records apart by ids only where it must, so every record gets a new one. */
#pragma once

#include "stream/header.h"
#include "stream/sample.h"
#include "stream/writer.h"

enum {
    ID_BLOCKED = 1,
    ID_RUNNABLE,
    ID_FIRST_KEPT,
};

/* Set `writer` (borrowed) and `off_cpu`; the rest starts as zero. */
struct relay {
    struct writer *writer;
    bool off_cpu;
    bool begun;
    struct perf_event_attr wait_attr;
    bool has_switch_stacks;
    struct stream_event *kept; /* by the index of the input's event; only attr and index are set */
    size_t event_count;
    const struct stream_event *first; /* the output's first, if it is one of those */
    size_t kept_bytes;                /* of waits that delays.c has yet to write */
    struct buf out;
};

bool relay_is_switch_event(const struct stream_event *event);

/* Writes the new events, and then what relay_record has been given so far. */
int relay_begin(struct relay *relay, const struct stream_header *header, struct error *err);
/* Any record but a sample or a switch. */
void relay_record(struct relay *relay, const struct record *record);
void relay_sample(struct relay *relay, const struct stream_event *event, struct sample *sample);
/* `stack` is as for waits_put. An empty wait, or one of an event that is left out, is dropped. */
void relay_wait(struct relay *relay, const struct buf *stack, u64 id, u64 begin, u64 length);
void relay_free(struct relay *relay);
