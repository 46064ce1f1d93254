/* locktime's pass over a stream. */
#pragma once

#include "stream/reader.h"
#include "stream/writer.h"

int locktime_filter(struct reader *reader, struct writer *writer, const char *store,
                    struct error *err);
