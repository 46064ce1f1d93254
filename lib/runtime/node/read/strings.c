/* V8's strings, which are flat, joined from two, cut from another or kept outside its heap. */
#include "base/text.h"
#include "runtime/node/read/v8.h"

/* The bits of a string's instance type. */
enum {
    FORM_MASK = 7,
    FORM_FLAT = 0,
    FORM_CONS = 1,
    FORM_EXTERNAL = 2,
    FORM_SLICED = 3,
    FORM_THIN = 5,
    ONE_BYTE = 8,
    UNCACHED = 16,
};

enum {
    PIECES_MAX = 256,
    TEXT_MAX = 1024,
    RESOURCE_WORDS = 6,
};

s64 v8_string_length(struct reading *reading, u64 string)
{
    int type = v8_type(reading, string);
    if (type < 0 || type >= v8_const(reading, TYPE_FIRST_NONSTRING))
        return -1;
    return memory_u32(&reading->memory, v8_address(string, v8_const(reading, STRING_LENGTH)));
}

static u64 external_chars(struct reading *reading, u64 string, int type)
{
    if (!(type & UNCACHED))
        return v8_word(reading, string, (s64)v8_const(reading, EXTERNAL_RESOURCE) + WORD);
    /* Each of Node's kinds of resource has the length after the address. */
    u64 words[RESOURCE_WORDS];
    memory_copy(&reading->memory, v8_field(reading, string, EXTERNAL_RESOURCE), words,
                sizeof words);
    for (size_t i = 2; i < COUNT_OF(words); i++)
        if (words[i] == (u64)v8_string_length(reading, string))
            return words[i - 1];
    return 0;
}

static bool read_chars(struct reading *reading, u64 chars, int type, u64 from, u32 count, u16 *out)
{
    size_t width = type & ONE_BYTE ? 1 : 2;
    if (!memory_copy(&reading->memory, chars + from * width, out, count * width))
        return false;
    for (u32 i = count; width == 1 && i--;)
        out[i] = ((u8 *)out)[i];
    return true;
}

/* Reads what the flat string that holds the character at `from` has of them. Returns how many. */
static u32 read_piece(struct reading *reading, u64 string, u64 from, u32 count, u16 *out)
{
    for (int depth = 0; depth < PIECES_MAX; depth++) {
        s64 length = v8_string_length(reading, string);
        if (length <= (s64)from)
            return 0;
        count = (u32)MIN(count, (u64)length - from);
        int type = v8_type(reading, string), form = type & FORM_MASK;
        if (form == FORM_FLAT || form == FORM_EXTERNAL) {
            u64 chars = form == FORM_FLAT ? v8_address(string, v8_const(reading, STRING_CHARS))
                                          : external_chars(reading, string, type);
            return read_chars(reading, chars, type, from, count, out) ? count : 0;
        }
        if (form == FORM_CONS) {
            u64 first = v8_field(reading, string, CONS_FIRST);
            s64 split = v8_string_length(reading, first);
            if (split < 0)
                return 0;
            string = (s64)from < split ? first : v8_field(reading, string, CONS_SECOND);
            from -= (s64)from < split ? 0 : (u64)split;
        } else if (form == FORM_SLICED) {
            from += (u32)v8_integer(v8_field(reading, string, SLICED_OFFSET));
            string = v8_field(reading, string, SLICED_PARENT);
        } else {
            string = form == FORM_THIN ? v8_field(reading, string, THIN_ACTUAL) : 0;
        }
    }
    return 0;
}

bool v8_string_read(struct reading *reading, u64 string, u32 from, u32 count, u16 *out)
{
    u32 done = 0;
    for (u32 pieces = 0, taken = 1; done < count && taken && pieces < PIECES_MAX; pieces++) {
        taken = read_piece(reading, string, (u64)from + done, count - done, out + done);
        done += taken;
    }
    return done == count;
}

bool v8_string_append(struct reading *reading, u64 string, struct buf *out)
{
    u16 units[TEXT_MAX];
    u32 count = (u32)MIN(MAX(v8_string_length(reading, string), 0), TEXT_MAX);
    if (!v8_string_read(reading, string, 0, count, units))
        return false;
    for (u32 i = 0; i < count; i++) {
        u32 character = units[i];
        if (character >> 10 == 0xd800 >> 10 && i + 1 < count && units[i + 1] >> 10 == 0xdc00 >> 10)
            character = 0x10000 + ((character & 0x3ff) << 10 | (units[++i] & 0x3ff));
        else if (character >> 11 == 0xd800 >> 11)
            character = 0xfffd;
        utf8_add(out, character < ' ' ? ' ' : character);
    }
    return true;
}
