/* The table of formats. Help, completion and the choice by extension all come from it. */
#include <strings.h>

#include "base/text.h"
#include "report/format/format.h"

/* clang-format off */
#define FORMATS(format) \
    format(top) \
    format(tree) \
    format(folded) \
    format(script) \
    format(perfview) \
    format(pprof) \
    format(speedscope) \
    format(html)
/* clang-format on */

#define DECLARE(name) extern const struct format format_##name;
#define ADDRESS(name) &format_##name,

FORMATS(DECLARE)
static const struct format *const formats[] = {FORMATS(ADDRESS)};

const struct format *format_at(size_t index)
{
    return index < COUNT_OF(formats) ? formats[index] : NULL;
}

const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(formats[i]->name, name) == 0)
            return formats[i];
    return NULL;
}

static const char *extension_at(const struct format *format, size_t index)
{
    return index < COUNT_OF(format->extensions) ? format->extensions[index] : NULL;
}

const struct format *format_of_path(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (size_t at = 0; extension_at(formats[i], at); at++)
            if (ends_with(path, extension_at(formats[i], at)))
                return formats[i];
    return NULL;
}

static bool has_all(const struct format *format, unsigned traits)
{
    return (format->traits & traits) == traits;
}

const struct format *format_with(unsigned traits)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (has_all(formats[i], traits))
            return formats[i];
    return NULL;
}

char *format_names(unsigned traits)
{
    struct buf names = {0};
    size_t left = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        left += has_all(formats[i], traits);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (!has_all(formats[i], traits))
            continue;
        left--;
        buf_printf(&names, "%s%s", formats[i]->name, left > 1 ? ", " : left ? " or " : "");
    }
    return buf_cstr(&names);
}

void format_put_help(struct buf *out)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const struct format *format = formats[i];
        buf_printf(out, "  %-10s  %s%s", format->name, format->summary, i ? "" : " (default)");
        for (size_t at = 0; extension_at(format, at); at++)
            buf_printf(out, "%s*%s", at ? ", " : "; ", extension_at(format, at));
        buf_u8(out, '\n');
    }
}
