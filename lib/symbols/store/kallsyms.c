#include "symbols/store/kallsyms.h"

/* One more than each digit's value. A kernel has millions of digits here. */
static const u8 digits[256] = {
    ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['a'] = 11, 12, 13, 14, 15, 16,
};

/* ADDRESS TYPE NAME[<tab>[MODULE]], whose newline ends any run of digits. */
static bool parse(struct cursor in, struct kallsyms_line *line)
{
    const u8 *at = in.at;
    u64 address = 0;
    for (u64 digit; (digit = digits[*at]); at++)
        address = address * 16 + digit - 1;
    cursor_take(&in, (u64)(at - in.at));
    u8 letter = cursor_u8(&in);
    line->address = address;
    line->type = (char)cursor_u8(&in);
    if (letter != ' ' || cursor_u8(&in) != ' ' || cursor_left(&in) < 2)
        return false;
    const u8 *end = in.end - 1, *tab = memchr(in.at, '\t', cursor_left(&in));
    line->name = (const char *)in.at;
    line->name_length = (size_t)((tab ? tab : end) - in.at);
    line->module = (const char *)(tab ? tab + 1 : end);
    line->module_length = (size_t)((const char *)end - line->module);
    return true;
}

bool kallsyms_next(struct cursor *text, struct kallsyms_line *line)
{
    for (const u8 *end; (end = memchr(text->at, '\n', cursor_left(text)));) {
        line->whole = cursor_slice(text, (u64)(end - text->at) + 1);
        if (parse(line->whole, line))
            return true;
    }
    return false;
}

bool kallsyms_is_code(const struct kallsyms_line *line)
{
    return (line->type | 0x20) == 't' || (line->type | 0x20) == 'w';
}

bool kallsyms_is_named(const struct kallsyms_line *line, const char *name)
{
    return line->name_length == strlen(name) && memcmp(line->name, name, line->name_length) == 0;
}
