/* Puts records in time order, in bounded memory. Equal times keep their order. */
#pragma once

#include "stream/record.h"

struct sorter;

/* Past about `budget` bytes it releases the older half of what it holds, rounds or no rounds. */
struct sorter *sorter_new(size_t budget);
void sorter_free(struct sorter *sorter);

/* Copies the record. Call these three only once sorter_next has returned false. */
void sorter_add(struct sorter *sorter, const struct record *record);
/* Releases what no later round can precede: everything up to the last round's latest time. */
void sorter_round(struct sorter *sorter);
void sorter_release_all(struct sorter *sorter);

/* The next released record, valid until the next call. */
bool sorter_next(struct sorter *sorter, struct record *record);
