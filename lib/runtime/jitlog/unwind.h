/* Walks code that no runtime has claimed: by the unwind records of the jitdump that its process is
 * writing, or else by frame pointers, with a check of the call that each step arrives at. */
#pragma once

#include "symbols/unwind/hook.h"

extern const struct walk_hook jitdump_unwind_hook;
