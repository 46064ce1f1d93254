/* Narrows a live stream of the whole machine to a target that perf cannot follow by itself. */
#pragma once

#include "os/members.h"
#include "stream/record.h"

/* Zero but for `members.target`. It owns the rest. */
struct selection {
    struct members members;
    struct map described; /* the pids whose mappings are in the stream */
};

/* Whether the record is to be kept. Before the first sample of a process that has joined, it
 * appends the records that describe it to `out`. */
bool selection_keeps(struct selection *selection, const struct record *record, struct buf *out);
void selection_free(struct selection *selection);
