/* Makes outside text safe to show, and reads numbers strictly. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

enum {
    UTF8_INVALID = 0x110000
};

/* Returns the character at *text, which is not the string's end, and steps past it. A byte that
 * begins no valid character is UTF8_INVALID, and is stepped over alone. */
u32 utf8_next(const char **text);
void utf8_add(struct buf *out, u32 character);
/* Appends valid UTF-8 with no control characters: those, and invalid bytes, become '?'. */
void text_clean(struct buf *out, const char *text);
/* Reads a UTF-16 string up to its NUL, and appends it as UTF-8. */
void take_utf16(struct cursor *in, struct buf *out);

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
