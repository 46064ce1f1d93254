/* What a stream's events stand for, and which of them a view shows. */
#pragma once

#include "report/profile/profile.h"
#include "stream/header.h"

/* As the name of an event to show: every one. */
#define EVENTS_ALL "all"

/* Folded stacks have no event and no threads. They are imported under this name, with a weight of 1
 * as the attr's period, and with each stack's root frame as its thread's name too. */
#define EVENT_FOLDED "folded"

enum thread_state events_state(const struct stream_event *event);
/* Whether any event is of waits, which makes every weight a time. */
bool events_have_waits(const struct stream_header *header);
/* Whether several events compete, so that only the whole stream tells which has most samples. */
bool events_compete(const struct stream_header *header);
/* Whether any event's periods may differ and are no times, so that only their mean tells how long a
 * sample is. */
bool events_vary(const struct stream_header *header);
/* "cycles" matches "cycles", "cycles:u" and "cpu_core/cycles/". */
bool events_match(const struct stream_event *event, const char *name);
/* Whether two names measure one thing: "cycles" and "cycles:P", but not "cycles:u". Folded stacks
 * may be of anything. */
bool events_are_alike(const char *one, const char *other);
/* Fills in the fields of `source` that depend on its event. */
void events_describe(struct profile *profile, const struct stream_event *event,
                     struct profile_source *source);

/* Sets `shown` for each event, given each one's number of samples and the name asked for, if any.
 * Returns the leading event's index, or -1. */
int events_select(const struct stream_header *header, const u64 *counts, const char *name,
                  bool *shown);
/* The same, but it says so when it leaves samples out unasked, and fails with a message. */
int events_choose(const struct stream_header *header, const u64 *counts, const char *name,
                  bool *shown, struct error *err);
