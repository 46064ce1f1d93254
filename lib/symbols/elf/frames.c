#include "symbols/elf/frames.h"

#include "symbols/elf/internal.h"

enum {
    RELATIVE_32_BITS = 0x1b
};

/* Up to and with the entry of length 0 that ends them. */
static u64 size_of_entries(struct window entries)
{
    u64 at = 0;
    entries.stride = WINDOW_IN_SEQUENCE;
    for (u32 length = 1; length && at < entries.size; at += sizeof length + length) {
        struct cursor in = window_at(&entries, at, sizeof length);
        length = cursor_u32(&in);
    }
    window_release(&entries);
    return MIN(at, entries.size);
}

/* With no section headers, the loader's index leads to the frames. */
static struct elf_frames frames_by_segment(struct elffile *file, size_t stride)
{
    GElf_Phdr segment;
    if (!segment_of_type(file, PT_GNU_EH_FRAME, &segment))
        return (struct elf_frames){0};
    struct window index = elffile_window_at(file, segment.p_vaddr, segment.p_filesz, stride);
    struct cursor in = window_at(&index, 0, 8);
    cursor_u8(&in);
    u8 encoding = cursor_u8(&in);
    cursor_u16(&in);
    u64 address = segment.p_vaddr + 4 + (u64)(s64)(s32)cursor_u32(&in);
    window_release(&index);
    if (in.bad || encoding != RELATIVE_32_BITS)
        return (struct elf_frames){0};
    struct window entries = elffile_window_at(file, address, SECTION_SIZE_MAX, stride);
    entries.size = size_of_entries(entries);
    return (struct elf_frames){entries, address, index, segment.p_vaddr};
}

struct elf_frames elffile_frames(struct elffile *file, size_t stride)
{
    struct elf_section entries = {0}, index = {0};
    if (!elffile_has(file, ".eh_frame"))
        return frames_by_segment(file, stride);
    elffile_extent(file, ".eh_frame", &entries);
    elffile_extent(file, ".eh_frame_hdr", &index);
    return (struct elf_frames){elffile_window(file, ".eh_frame", stride), entries.address,
                               elffile_window(file, ".eh_frame_hdr", stride), index.address};
}
