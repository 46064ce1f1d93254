/* Steps over CPython's trampolines. Most builds give them no frame pointer, and their unwind
 * records wait in a buffer or are never written. */
#pragma once

#include "symbols/unwind/hook.h"

extern const struct walk_hook python_trampoline_hook;
