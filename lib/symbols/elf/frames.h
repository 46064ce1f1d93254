/* Where a file keeps the call frame information that is loaded with it. */
#pragma once

#include "symbols/elf/elffile.h"

/* A window is empty if the file lacks that part. The caller releases both. */
struct elf_frames {
    struct window entries; /* .eh_frame */
    u64 entries_address;
    struct window index; /* .eh_frame_hdr */
    u64 index_address;
};

struct elf_frames elffile_frames(struct elffile *file, size_t stride);
