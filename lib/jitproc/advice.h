/* What to tell the user about a runtime whose code cannot be named, or whose stacks have gaps. */
#pragma once

#include "jitproc/inspect.h"

/* Each notes a problem. `who` is a phrase such as "node (pid 12)". */
void jit_advise_names(enum jit_runtime runtime, enum jit_obstacle obstacle, const char *who);
void jit_advise_frame_pointers(const char *who);
