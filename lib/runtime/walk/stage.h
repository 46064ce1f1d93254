/* Passes a stream on with its snapshots walked. Every record leaves as it arrives, except a sample
 * that may depend on a mapping whose place in time is not settled yet. */
#pragma once

#include "stream/reader.h"
#include "stream/writer.h"

/* Borrows all three. Returns 0 or a negative errno from the reader; the writer keeps its own. */
int stackwalk_stream(struct reader *reader, struct writer *writer, const char *store,
                     struct error *err);
