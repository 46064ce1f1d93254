/* waittime's pass over a stream. */
#pragma once

#include "os/target.h"
#include "stream/reader.h"

/* `live` is what is being recorded right now, or NULL for a recording that has ended. */
int waittime_filter(struct reader *reader, struct writer *writer, const struct target *live,
                    bool off_cpu, struct error *err);
