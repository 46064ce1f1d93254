/* The environment that makes JIT runtimes publish their symbols. */
#pragma once

#include <stdbool.h>

#define LAUNCH_LOGS_VARIABLE "PERFPIPE_LAUNCH_LOGS"

/* The strings are borrowed. */
struct launch {
    const char *program; /* its real path; "" if it cannot be found */
    bool recorded;       /* a recording watches it, and can wake a runtime once that has started */
};

/* Adds to the user's own settings, and overrides none. A recording is told, through
 * $PERFPIPE_LAUNCH_LOGS, whose logs exist only because of us. */
void launch_add_settings(const char *command, bool recorded);
/* Whether such a list, which may be NULL, holds the runtime's name. */
bool launch_list_has(const char *list, const char *name);

/* For a runtime's prepare_launch. The value is "" if the variable is unset. */
const char *launch_value(const char *variable);
/* Ours go first, since the last of two flags wins. */
void launch_prepend(const char *variable, const char *flags);
