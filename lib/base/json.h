/* JSON is made of jansson's values. These make one from whatever we hold, so that none is ever
 * refused and left out. Each returns a new reference. */
#pragma once

#include <jansson.h>

#include "base/buf.h"

/* A string of any bytes: those that are not UTF-8 become U+FFFD. NULL gives JSON's null. */
json_t *json_text(const char *text);
/* An integer, held at the largest that JSON readers take. */
json_t *json_count(u64 value);
/* Rounded to that many decimals, with no ".0" when it is whole. null when it is not finite. */
json_t *json_decimal(double value, int decimals);

/* Appends the value's text, and takes over the reference. `flags` are those of json_dumps. */
void json_write(struct buf *out, json_t *value, size_t flags);
