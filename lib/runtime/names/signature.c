#include "runtime/names/signature.h"

const char *signature_shorten(const char *name, struct buf *out)
{
    const char *start = name, *end = NULL;
    int depth = 0;
    for (const char *at = name; *at && !end; at++) {
        depth += (*at == '[' || *at == '<') - (*at == ']' || *at == '>');
        if (!depth && *at == ' ')
            start = at + 1;
        else if (!depth && *at == '(' && at > start)
            end = at;
    }
    const char *close = end ? strrchr(end, ')') : NULL;
    if (start == name || !close || (close[1] && close[1] != '['))
        return NULL;
    buf_add(out, start, end - start);
    buf_puts(out, close + 1);
    return start;
}
