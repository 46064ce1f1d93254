/* The settings that a process was started with. */
#pragma once

#include "base/buf.h"

/* The value of NAME in the contents of /proc/PID/environ, inside `environment`; NULL if it is
 * unset or empty. */
const char *environment_get(struct buf *environment, const char *name);

/* Goes through the strings of such a file, or of a command line. Each ends in a NUL. */
#define WORDS_EACH(word, text)                                                                    \
    for (const char *(word) = buf_cstr(text); (word) < (const char *)(text)->data + (text)->size; \
         (word) += strlen(word) + 1)
