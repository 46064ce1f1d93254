/* Events as lines of text. */
#pragma once

#include "runtime/dotnet/nettrace/events.h"

/* Appends "TIME PID/THREAD PROVIDER/EVENT FIELD=VALUE..." for each event of the batch, except
 * those that every session gets unasked. It is safe to show. */
void events_print(const struct events *events, u32 pid, struct buf *out);
