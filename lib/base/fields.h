/* How a tool tells the driver things: a line on stdout, of a key and its values between tabs. */
#pragma once

#include "base/base.h"

/* A tab or a newline in the value becomes a space. */
void field_print(const char *key, const char *format, ...) PRINTF(2, 3);

/* A command line. Zero is empty; it owns the words. */
struct words {
    char **items; /* with NULL after the last */
    size_t count;
    size_t capacity;
};

void words_add(struct words *words, const char *format, ...) PRINTF(2, 3);
/* Adds each word of a text, as single spaces part them. */
void words_split(struct words *words, const char *text);
/* Prints nothing and returns false if a word holds a tab or a newline. */
bool words_print(const char *key, const struct words *words);
void words_free(struct words *words);
