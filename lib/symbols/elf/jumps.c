/* The vdso exports little but one-instruction jumps, to functions whose names were stripped. */
#include "symbols/elf/functions.h"

enum {
    STUB_SIZE_MAX = 16,
    TABLE_RELATIVE_32_BITS = 0x3b,
};

/* Where the code `in`, which is at `address`, goes if all that it does is jump; else 0. */
static u64 jump_target(struct elffile *file, u64 address, struct cursor in)
{
    u64 end = address + cursor_left(&in);
    if (file->layout.machine == EM_AARCH64) {
        u32 instruction = cursor_u32(&in);
        if (instruction == 0xd503245f) /* bti c */
            instruction = cursor_u32(&in);
        s64 words = (s32)(instruction << 6) >> 6;
        return instruction >> 26 == 5 ? end - cursor_left(&in) - 4 + (u64)words * 4 : 0;
    }
    if (cursor_left(&in) > 4 && memcmp(in.at, "\xf3\x0f\x1e\xfa", 4) == 0) /* endbr64 */
        cursor_u32(&in);
    u8 opcode = file->layout.machine == EM_X86_64 ? cursor_u8(&in) : 0;
    s64 distance = opcode == 0xe9 ? (s32)cursor_u32(&in) : (int8_t)cursor_u8(&in);
    return (opcode == 0xe9 || opcode == 0xeb) && !in.bad ? end - cursor_left(&in) + (u64)distance
                                                         : 0;
}

/* The size of the function that begins at `start`, up to the next in the unwinder's index. */
static u64 function_size(struct elffile *file, struct elf_section index, u64 start)
{
    struct elf_section text;
    if (!elffile_extent(file, ".text", &text))
        return 0;
    struct cursor in = cursor_of(index.data, index.size);
    cursor_take(&in, 3);
    if (cursor_u8(&in) != TABLE_RELATIVE_32_BITS)
        return 0;
    cursor_take(&in, 8); /* where the frames are, and their number */
    bool found = false;
    while (cursor_left(&in) >= 8) {
        u64 function = index.address + (u64)(s64)(s32)cursor_u32(&in);
        cursor_u32(&in);
        if (found)
            return function - start;
        found = function == start;
    }
    return found && start - text.address < text.size ? text.address + text.size - start : 0;
}

struct following {
    struct elffile *file;
    struct elf_section index;
    struct symtab bodies;
};

static void follow(void *context, const struct symtab_entry *entry)
{
    struct following *following = context;
    if (entry->size > STUB_SIZE_MAX)
        return;
    struct window code = elffile_window_at(following->file, entry->start, entry->size, 0);
    u64 target = jump_target(following->file, entry->start, window_at(&code, 0, STUB_SIZE_MAX));
    u64 size = target ? function_size(following->file, following->index, target) : 0;
    window_release(&code);
    if (!size)
        return;
    struct symtab_entry *body = symtab_add(&following->bodies, target, size, "", 0);
    body->name = entry->name;
    body->origin = entry->origin;
    body->rank = entry->rank;
    body->open_ended = true; /* so that the function's own symbol, if it has one, wins */
}

void functions_follow_jumps(struct functions *functions, struct elffile *file)
{
    struct following following = {.file = file};
    if (elffile_section(file, ".eh_frame_hdr", &following.index))
        functions_scan(functions, 0, UINT64_MAX, follow, &following);
    for (size_t i = 0; i < following.bodies.count; i++)
        *symtab_add(&functions->held, 0, 0, "", 0) = following.bodies.entries[i];
    symtab_free(&following.bodies);
}
