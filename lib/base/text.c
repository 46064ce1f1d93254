#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

u32 utf8_next(const char **text)
{
    static const u32 smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const u8 *bytes = (const u8 *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return UTF8_INVALID;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    u32 code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return UTF8_INVALID;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < smallest[length] || code >= UTF8_INVALID || (code >= 0xd800 && code < 0xe000))
        return UTF8_INVALID;
    *text += length - 1;
    return code;
}

static bool is_control(u32 code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x2028 || code == 0x2029;
}

void text_clean(struct buf *out, const char *text)
{
    while (*text) {
        const char *start = text;
        u32 code = utf8_next(&text);
        if (code == UTF8_INVALID || is_control(code))
            buf_u8(out, '?');
        else
            buf_add(out, start, (size_t)(text - start));
    }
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

void utf8_add(struct buf *out, u32 code)
{
    static const u8 leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buf_u8(out, (u8)(leads[more] | code >> 6 * more));
    while (more--)
        buf_u8(out, 0x80 | (code >> 6 * more & 0x3f));
}

void take_utf16(struct cursor *in, struct buf *out)
{
    for (u32 unit; (unit = cursor_u16(in));) {
        struct cursor after = *in;
        u32 low = unit >> 10 == 0x36 ? cursor_u16(&after) : 0;
        if (low >> 10 == 0x37) {
            unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
            *in = after;
        }
        utf8_add(out, unit >> 11 == 0x1b ? 0xfffd : unit);
    }
}
