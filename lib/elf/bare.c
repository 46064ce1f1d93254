#include "elf/bare.h"

#include "base/file.h"
#include "base/ivmap.h"
#include "elf/internal.h"

enum {
    PIECE_MIN = 64, /* anything shorter is mostly padding */
    TOTAL_MAX = 8 << 20,
};

/* Every linker gives a function's start as 32 bits from their own place. Another encoding would
 * only make us keep more code than is needed. */
static void erase_described(struct ivmap *code, const struct elf_section *frames)
{
    struct cursor in = cursor_of(frames->data, frames->size);
    for (u32 length; (length = cursor_u32(&in));) {
        struct cursor entry = cursor_slice(&in, length);
        bool is_function = cursor_u32(&entry) != 0;
        u64 place = frames->address + (u64)(in.at - frames->data) - cursor_left(&entry);
        u64 start = place + (u64)(s64)(s32)cursor_u32(&entry);
        u64 end = start + cursor_u32(&entry);
        if (is_function && !entry.bad && start < end)
            ivmap_erase(code, start, end);
    }
}

static void add_piece(struct elffile *file, const struct interval *piece, struct buf *out)
{
    size_t before = out->size;
    u64 size = piece->end - piece->start;
    if (size < PIECE_MIN || size > TOTAL_MAX || before + size > TOTAL_MAX)
        return;
    buf_u64(out, piece->start);
    buf_u64(out, size);
    if (pread_all(file->fd, buf_extend(out, size), size, piece->offset) < 0)
        out->size = before;
}

void elffile_bare_code(struct elffile *file, struct buf *out)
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
    if (elffile_section(file, ".eh_frame", &frames))
        erase_described(&code, &frames);
    for (const struct interval *piece = ivmap_from(&code, 0); piece;
         piece = ivmap_from(&code, piece->end))
        add_piece(file, piece, out);
    ivmap_free(&code);
}
