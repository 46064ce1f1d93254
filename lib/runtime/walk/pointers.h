/* The last hook of a walk. Code that has no row, and that no other hook has stepped through, is
 * left by its frame pointer. That leads past the true caller where the code keeps none, so this
 * looks for evidence: the runtime's settings, the instructions, and the call that was made. */
#pragma once

#include "symbols/unwind/hook.h"

extern const struct walk_hook frame_pointers_hook;
