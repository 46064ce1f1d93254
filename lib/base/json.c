#include "base/json.h"

#include <math.h>

#include "base/text.h"

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    struct buf valid = {0};
    while (*text) {
        const char *start = text;
        if (utf8_next(&text) == UTF8_INVALID)
            buf_puts(&valid, "\xef\xbf\xbd");
        else
            buf_add(&valid, start, (size_t)(text - start));
    }
    json_t *string = json_string(buf_cstr(&valid));
    buf_free(&valid);
    return string;
}

json_t *json_count(u64 value)
{
    return json_integer((json_int_t)MIN(value, (u64)INT64_MAX));
}

json_t *json_decimal(double value, int decimals)
{
    double scale = pow(10, decimals);
    value = round(value * scale) / scale;
    if (!isfinite(value))
        return json_null();
    bool whole = value == floor(value) && fabs(value) < 0x1p63;
    return whole ? json_integer((json_int_t)value) : json_real(value);
}

static int append(const char *text, size_t size, void *out)
{
    buf_add(out, text, size);
    return 0;
}

void json_write(struct buf *out, json_t *value, size_t flags)
{
    /* 15 digits survive a double, so a rounded number is written as it was rounded. */
    json_dump_callback(value, append, out, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}
