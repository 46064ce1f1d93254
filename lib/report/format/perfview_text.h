/* Spells names so that PerfView's parser takes them as they are meant. The makers take a profile.
 */
#pragma once

#include "report/format/lines.h"
#include "report/profile/profile.h"

/* By source: "COMM PID/TID ". */
line_maker perfview_make_thread;
/* By source: " EVENT: \n". */
line_maker perfview_make_event;
/* By location: the frame's line. */
line_maker perfview_make_frame;

/* The event and details of a switch from the source's thread to the idle one, or back. */
void perfview_put_switch(struct buf *out, const struct profile *profile, u32 source, bool back);
