#include "store/kallsyms.h"

static int hex_digit(u8 letter)
{
    return letter >= '0' && letter <= '9'   ? letter - '0'
           : letter >= 'a' && letter <= 'f' ? letter - 'a' + 10
                                            : -1;
}

/* ADDRESS TYPE NAME[<tab>[MODULE]] */
static bool parse(struct cursor in, struct kallsyms_line *line)
{
    u8 letter;
    line->address = 0;
    for (int digit; (digit = hex_digit(letter = cursor_u8(&in))) >= 0;)
        line->address = line->address << 4 | (u64)digit;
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
