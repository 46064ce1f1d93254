/* What a loaded binary's program headers tell, read from the process's own memory. It serves where
 * a stripped binary exports too little. */
#pragma once

#include "runtime/read/exports.h"

struct extent {
    u64 start;
    u64 size; /* 0 for none */
};

static inline bool extent_holds(struct extent extent, u64 address)
{
    return address - extent.start < extent.size;
}

/* From the first to the last byte of the segments that have this PT_ type and all these PF_ flags.
 */
struct extent segments_extent(const struct exports *exports, struct memory *memory, u32 type,
                              u32 flags);
/* Where the binary keeps its pointer to a variable that it defines at `address`, or 0 if it has
 * none. A program that is linked against the binary may have moved the variable into itself. */
u64 segments_pointer_to(const struct exports *exports, struct memory *memory, u64 address);
/* From the start of the function that holds this address to that of the next, by .eh_frame_hdr. */
struct extent segments_function_at(const struct exports *exports, struct memory *memory,
                                   u64 address);
