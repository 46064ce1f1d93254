#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

enum {
    INVALID = 0x110000
};

/* Decodes one character and returns its length. A bad byte is INVALID, of length 1. */
static size_t decode(const char *text, u32 *code)
{
    static const u32 smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    u8 lead = (u8)text[0];
    *code = lead < 0x80 ? lead : INVALID;
    if (lead < 0xc2 || lead > 0xf4)
        return 1;
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    u32 value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((u8)text[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | ((u8)text[i] & 0x3f);
    }
    if (value < smallest[length] || value >= INVALID || (value >= 0xd800 && value < 0xe000))
        return 1;
    *code = value;
    return length;
}

static bool is_control(u32 code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029;
}

void text_clean(struct buf *out, const char *text)
{
    while (*text) {
        u32 code;
        size_t length = decode(text, &code);
        if (code == INVALID || is_control(code))
            buf_u8(out, '?');
        else
            buf_add(out, text, length);
        text += length;
    }
}

void text_json(struct buf *out, const char *text)
{
    buf_u8(out, '"');
    while (*text) {
        u32 code;
        size_t length = decode(text, &code);
        if (code == '"' || code == '\\')
            buf_u8(out, '\\');
        if (code == INVALID || code == '<' || is_control(code))
            buf_printf(out, "\\u%04x", code == INVALID ? 0xfffd : code);
        else
            buf_add(out, text, length);
        text += length;
    }
    buf_u8(out, '"');
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *path_leaf(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool parse_u64(const char *text, u64 *value)
{
    if (!*text || text[strspn(text, "0123456789")])
        return false;
    errno = 0;
    *value = strtoull(text, NULL, 10);
    return errno == 0;
}

/* A plain decimal at the front of `text`. Returns what follows it, or NULL. */
static const char *parse_decimal(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end > text && end == text + strspn(text, "0123456789.") ? end : NULL;
}

static bool scale_into(double value, double unit, u64 *out)
{
    if (value * unit >= 0x1p63)
        return false;
    *out = (u64)(value * unit);
    return true;
}

bool parse_seconds(const char *text, u64 *ns)
{
    double seconds;
    const char *rest = parse_decimal(text, &seconds);
    return rest && !*rest && scale_into(seconds, (double)NS_PER_SECOND, ns);
}

bool parse_size(const char *text, u64 *bytes)
{
    static const char units[] = "kmgt";
    double value;
    const char *rest = parse_decimal(text, &value);
    if (!rest)
        return false;
    const char *unit = *rest ? strchr(units, *rest | 0x20) : NULL;
    if (unit)
        rest += rest[1] == 'i' ? 2 : 1;
    if (*rest && strcasecmp(rest, "b") != 0)
        return false;
    return scale_into(value, unit ? (double)(1ULL << 10 * (unit - units + 1)) : 1, bytes);
}
