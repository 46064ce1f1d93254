/* Walks Go's frames by its own table, and across its switches between stacks. */
#pragma once

#include "symbols/unwind/hook.h"

extern const struct walk_hook go_walk_hook;
