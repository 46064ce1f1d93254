/* What a stream's events stand for, and which of them a view shows. */
#pragma once

#include "perfio/header.h"
#include "profile/profile.h"

/* As the name of an event to show: every one. */
#define EVENTS_ALL "all"

enum thread_state events_state(const struct stream_event *event);
/* Whether any event is of waits, which makes every weight a time. */
bool events_have_waits(const struct stream_header *header);
/* Whether several events compete, so that only the whole stream tells which has most samples. */
bool events_compete(const struct stream_header *header);
/* "cycles" matches "cycles", "cycles:u" and "cpu_core/cycles/". */
bool events_match(const struct stream_event *event, const char *name);
/* Fills in the fields of `source` that depend on its event. */
void events_describe(struct profile *profile, const struct stream_event *event,
                     struct profile_source *source);

/* Sets `shown` for each event, given each one's number of samples and the name asked for, if any.
 * Says so when it leaves samples out unasked. Returns the leading event's index, or an error. */
int events_choose(const struct stream_header *header, const u64 *counts, const char *name,
                  bool *shown, struct error *err);
