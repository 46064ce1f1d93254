/* The code that no unwind table describes, such as all of musl. An unwinder has to read the
 * instructions themselves, so the store keeps them. */
#pragma once

#include "symbols/elf/elffile.h"
#include "symbols/io/output.h"

/* This section holds pieces in address order: a u64 address, a u64 size, then the bytes. */
#define BARE_CODE_SECTION ".perfpipe.code"

/* Appends that section's contents, with at most `room` bytes of code. */
void elffile_bare_code(struct elffile *file, u64 room, struct output_run *out);
