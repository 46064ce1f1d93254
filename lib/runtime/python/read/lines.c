/* The line of an instruction, by its code object's table. That has had three formats. */
#include "runtime/python/read/python.h"

enum {
    NO_LINE_3_10 = -128,
    /* The kinds of entry from 3.11: */
    ONE_LINE = 10,
    NO_COLUMNS = 13,
    NO_LINE = 15,
};

/* Pairs of steps in bytes and lines. In 3.9 a pair leads to a range, and in 3.10 it is one. */
static s64 line_by_pairs(struct cursor in, s64 line, s64 offset, bool are_ranges)
{
    for (s64 end = 0; cursor_left(&in) >= 2;) {
        end += cursor_u8(&in);
        int step = (cursor_u8(&in) ^ 0x80) - 0x80; /* it is signed */
        if (!are_ranges && end > offset)
            break;
        bool has_none = are_ranges && step == NO_LINE_3_10;
        line += has_none ? 0 : step;
        if (are_ranges && end > offset)
            return has_none ? 0 : line;
    }
    return are_ranges ? 0 : line;
}

/* Six bits a byte, with the sign in the lowest. */
static s64 take_step(struct cursor *in)
{
    u64 value = 0;
    for (unsigned shift = 0, more = 1; more && shift < 36; shift += 6) {
        u8 byte = cursor_u8(in);
        value |= (u64)(byte & 63) << shift;
        more = byte & 64;
    }
    return value & 1 ? -(s64)(value >> 1) : (s64)(value >> 1);
}

/* Only an entry's first byte has its top bit set. It gives the kind, and a length in code units. */
static s64 line_by_entries(struct cursor in, s64 line, s64 offset)
{
    for (s64 end = 0; cursor_left(&in);) {
        u8 first = cursor_u8(&in), kind = first >> 3 & 15;
        if (first < 0x80)
            continue;
        if (kind >= ONE_LINE && kind != NO_LINE)
            line += kind < NO_COLUMNS ? kind - ONE_LINE : take_step(&in);
        end += 2 * ((first & 7) + 1);
        if (end > offset)
            return kind == NO_LINE ? 0 : line;
    }
    return 0;
}

s64 python_line(const struct python_layout *layout, const struct script_frame *frame,
                s32 first_line, struct cursor table)
{
    u64 word = frame->words[WORD_INSTRUCTION];
    if (layout->minor < 11) {
        s64 offset = (s64)(s32)word * (layout->minor == 10 ? 2 : 1);
        return offset < 0 ? first_line
                          : line_by_pairs(table, first_line, offset, layout->minor == 10);
    }
    /* A thread's own copy of the instructions, in a free-threaded build, lies elsewhere. */
    s64 offset = (s64)(word - frame->words[WORD_CODE] - layout->at[CODE_INSTRUCTIONS]);
    return offset == -2 ? first_line : offset < 0 ? 0 : line_by_entries(table, first_line, offset);
}
