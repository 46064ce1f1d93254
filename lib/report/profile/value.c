#include "report/profile/value.h"

#include <stdio.h>

static const struct {
    const char *name;
    const char *title;
    bool is_count;
} units[] = {
    [UNIT_SAMPLES] = {"samples", "samples", true},
    [UNIT_EVENTS] = {"events", "events", true},
    [UNIT_NANOSECONDS] = {"nanoseconds", "ns", false},
    [UNIT_MICROSECONDS] = {"microseconds", "us", false},
    [UNIT_BYTES] = {"bytes", "bytes", false},
};

const char *unit_name(enum value_unit unit)
{
    return units[unit].name;
}

const char *unit_title(enum value_unit unit)
{
    return units[unit].title;
}

bool unit_is_count(enum value_unit unit)
{
    return units[unit].is_count;
}

struct value_text value_text(double value, enum value_unit unit)
{
    static const char *const times[] = {"ns", "us", "ms", "s", NULL};
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    struct value_text out;
    if (unit_is_count(unit)) {
        bool is_small = fabs(value) < 10 && value != floor(value);
        snprintf(out.text, sizeof out.text, is_small ? "%.3g" : "%.0f", value);
        return out;
    }
    const char *const *first = unit == UNIT_BYTES ? sizes : times + (unit == UNIT_MICROSECONDS);
    const char *const *name = first;
    for (; name[1] && fabs(value) >= 999.5; name++)
        value /= unit == UNIT_BYTES ? 1024 : 1000;
    int decimals = name == first ? 0 : (fabs(value) < 99.95) + (fabs(value) < 9.995);
    snprintf(out.text, sizeof out.text, "%.*f%s", decimals, value, *name);
    return out;
}
