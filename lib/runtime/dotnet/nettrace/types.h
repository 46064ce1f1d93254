/* Inside nettrace: the descriptions of event types. */
#pragma once

#include "runtime/dotnet/nettrace/events.h"

/* Learns one type from a metadata record. False if it is damaged. */
bool types_add(struct events *events, struct cursor record);
void types_free(struct events *events);

/* The runtime's own events come with no names or fields. For those that we know, this gives
 * "NAME FIELD:LETTER..."; else NULL. */
const char *runtime_event_layout(u32 id);
/* What such a letter stands for. */
enum field_type runtime_field_type(char letter);
