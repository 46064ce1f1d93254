/* The verdict on a recording of memory, from the totals that memheld noted. Each function does
 * nothing, or gives null, for any other recording. */
#pragma once

#include "base/json.h"
#include "report/verdict/verdict.h"

bool verdict_is_of_memory(const struct verdict *verdict);
/* Adds a problem if the samples fall well short of the resident set's growth. */
void verdict_check_memory(struct verdict *verdict);
/* Appends a line that begins with `label`. */
void verdict_add_memory(const struct verdict *verdict, const char *label, struct buf *out);
json_t *verdict_memory_json(const struct verdict *verdict);
