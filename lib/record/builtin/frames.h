/* Has BPF copy an interpreter's frames at the instant of each perf sample. */
#pragma once

#include "base/msg.h"
#include "record/bpf/scripts.h"
#include "record/builtin/ring.h"
#include "stream/sample.h"

struct frame_copies;

/* For `source_count` events on these CPUs. NULL, with the cause and its fix, where BPF is not to be
 * had. */
struct frame_copies *frame_copies_new(const cpu_set_t *cpus, size_t source_count,
                                      struct error *why);
void frame_copies_free(struct frame_copies *copies);
struct script_tables *frame_copies_tables(const struct frame_copies *copies);

/* Whether the program may run on such an event. */
bool frame_copies_suit(const struct perf_event_attr *attr);
/* For each ring, whenever it has been mapped. `place` is its CPU's among the CPUs. */
void frame_copies_use_ring(struct frame_copies *copies, size_t source, size_t place, int cpu,
                           const struct ring *ring);
/* For each event that writes to such a ring. Those that are inherited from it have it too. */
void frame_copies_attach(const struct frame_copies *copies, size_t source, int event);

/* Show it every record of a ring. True for a copy, which is no sample of the ring's event. */
bool frame_copies_take(struct frame_copies *copies, size_t source, size_t place,
                       const struct record *record);
/* The copy that came right before the record last shown, if it is of this thread; or nothing. */
struct bytes frame_copies_last(const struct frame_copies *copies, size_t source, size_t place,
                               pid_t tid);
