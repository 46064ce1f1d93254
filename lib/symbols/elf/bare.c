#include "symbols/elf/bare.h"

#include "base/ivmap.h"
#include "symbols/elf/internal.h"

enum {
    PIECE_MIN = 64, /* anything shorter is mostly padding */
};

static void erase_if_short(struct ivmap *code, u64 address)
{
    const struct interval *piece = ivmap_find(code, address);
    if (piece && piece->end - piece->start < PIECE_MIN)
        ivmap_erase(code, piece->start, piece->end);
}

/* Every linker gives a function's start as 32 bits from their own place. Another encoding would
 * only make us keep more code than is needed. */
static void erase_described(struct ivmap *code, struct window *frames, u64 address)
{
    for (u64 at = 0;;) {
        struct cursor in = window_at(frames, at, 4 * sizeof(u32));
        u64 length = cursor_u32(&in);
        bool is_function = cursor_u32(&in) != 0;
        u64 start = address + at + 2 * sizeof(u32) + (u64)(s64)(s32)cursor_u32(&in);
        u64 end = start + cursor_u32(&in);
        if (!length || in.bad)
            return;
        at += sizeof(u32) + length;
        if (!is_function || start >= end)
            continue;
        ivmap_erase(code, start, end);
        erase_if_short(code, start - 1);
        erase_if_short(code, end);
    }
}

/* Returns the bytes that it added, at most `room`. */
static u64 add_piece(struct elffile *file, const struct interval *piece, u64 room,
                     struct output_run *out)
{
    struct window code =
        window_of(&file->contents, piece->offset, piece->end - piece->start, WINDOW_IN_SEQUENCE);
    u64 header[] = {piece->start, code.size};
    if (code.size < PIECE_MIN || code.size > room)
        return 0;
    output_add(out, header, sizeof header);
    output_copy(out, &code);
    return code.size;
}

void elffile_bare_code(struct elffile *file, u64 room, struct output_run *out)
{
    struct elf_section text, frames;
    if (!file->layout.is_64_bit || !elffile_extent(file, ".text", &text))
        return;
    struct ivmap code = {0};
    for (size_t i = 0; i < file->layout.segment_count; i++) {
        const struct elf_segment *segment = &file->layout.segments[i];
        u64 start = MAX(segment->address, text.address);
        u64 end = MIN(segment->address + segment->file_size, text.address + text.size);
        if (segment->flags & PF_X && start < end)
            ivmap_put(&code, (struct interval){start, end,
                                               segment->offset + start - segment->address, NULL});
    }
    struct window described = elffile_window(file, ".eh_frame", WINDOW_IN_SEQUENCE);
    if (elffile_extent(file, ".eh_frame", &frames))
        erase_described(&code, &described, frames.address);
    window_release(&described);
    for (const struct interval *piece = ivmap_from(&code, 0); piece;
         piece = ivmap_from(&code, piece->end))
        room -= add_piece(file, piece, room, out);
    ivmap_free(&code);
}
