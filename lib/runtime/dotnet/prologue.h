/* Finds the caller of a .NET method that has no frame pointer: a small one that keeps none, or any
 * in its prologue or epilogue. It follows the method's instructions in the live process, from the
 * sampled address to where the frame is set up or taken down. */
#pragma once

#include "symbols/unwind/hook.h"

extern const struct walk_hook dotnet_prologue_hook;
