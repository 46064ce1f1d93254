/* Finds the instructions by which a function returns. A probe in the middle of an instruction would
 * corrupt the target, so only code that the function's own flow reaches is decoded. */
#pragma once

#include "base/map.h"
#include "symbols/elf/elffile.h"

/* Adds their addresses to the keys of `returns`, those of the functions that it jumps to too.
 * The number is 1 for a jump out through the PLT. False, with none added, if the code is not
 * understood. */
bool returns_find(struct elffile *file, u64 function, struct map *returns);
