/* The layout of a packed file: blocks that zstd compresses one by one, so that any can be read
 * alone.
 *
 *     PACKED_MAGIC, the blocks in any order, a packed_place for each, then a packed_footer */
#pragma once

#include "base/base.h"

#define PACKED_MAGIC "PERFPAK1"

enum {
    PACKED_MAGIC_SIZE = sizeof PACKED_MAGIC - 1,
    PACKED_BLOCK_SIZE = 16 << 10,
};

/* What a block lacks of its full size reads as zeros, and so does a block of size 0. */
struct packed_place {
    u32 offset;
    u32 size;
};

struct packed_footer {
    u64 unpacked_size;
    u64 places_offset;
};
