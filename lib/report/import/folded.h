/* Folded stacks, "ROOT;...;LEAF WEIGHT", as flamegraph.pl reads them. A line becomes one sample of
 * EVENT_FOLDED. */
#pragma once

#include "report/import/import.h"
#include "report/profile/events.h"

/* Whether the front of a text is folded stacks, and not what `perf script` prints. */
bool folded_recognise(const char *text, size_t size, char line_end);
/* `line` ends in a NUL, with no space before it. A line of another form is an error. */
int folded_take_line(struct script *script, const char *line, size_t size, u64 number,
                     struct error *err);
/* The period of a weight of 1: a power of ten that makes all weights whole. */
u64 folded_scale(const struct folded_totals *totals);
