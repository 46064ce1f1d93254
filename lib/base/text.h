/* Makes outside text safe to show, and reads numbers strictly. */
#pragma once

#include "base/buf.h"

/* Appends valid UTF-8 with no control characters: those, and invalid bytes, become '?'. */
void text_clean(struct buf *out, const char *text);
/* Appends a quoted JSON string that is also safe inside an HTML <script>. Invalid UTF-8 becomes
 * U+FFFD. */
void text_json(struct buf *out, const char *text);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
/* What follows the last '/', inside `path`. */
const char *path_leaf(const char *path);

/* Each takes the whole string or fails. */
bool parse_u64(const char *text, u64 *value);
/* "1.5", as nanoseconds. */
bool parse_seconds(const char *text, u64 *ns);
/* "512", "64k", "100M", "2GiB": powers of 1024. */
bool parse_size(const char *text, u64 *bytes);
