/* The environment that makes JIT runtimes publish their symbols. */
#pragma once

#include <stdbool.h>

#define LAUNCH_LOGS_VARIABLE "PERFPIPE_LAUNCH_LOGS"

/* Adds to the user's own settings, and overrides none. With `claim_logs` it also tells the
 * recording, through $PERFPIPE_LAUNCH_LOGS, whose logs exist only because of us. */
void perflaunch_add_settings(bool claim_logs);
