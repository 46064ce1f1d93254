#include "base/units.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

static const struct {
    const char *name;
    u64 milliseconds;
} time_units[] = {
    {"ms", 1},      {"s", 1000},    {"sec", 1000},   {"m", 60000},
    {"min", 60000}, {"h", 3600000}, {"d", 86400000},
};

/* Takes the decimal number at the front of `*text`, in billionths. */
static bool take_number(const char **text, u64 *billionths)
{
    size_t length = strspn(*text, "0123456789.");
    char *number = xstrndup(*text, length);
    bool valid = length && parse_seconds(number, billionths);
    free(number);
    *text += length + strspn(*text + length, " ");
    return valid;
}

/* Takes the unit at the front of `*text`; 0 if it is none. */
static u64 take_time_unit(const char **text)
{
    size_t length = strcspn(*text, "0123456789. ");
    for (size_t i = 0; i < COUNT_OF(time_units); i++) {
        const char *name = time_units[i].name;
        if (strlen(name) == length && strncasecmp(*text, name, length) == 0) {
            *text += length + strspn(*text + length, " ");
            return time_units[i].milliseconds;
        }
    }
    return 0;
}

bool parse_duration(const char *text, u64 *ns)
{
    if (parse_seconds(text, ns))
        return true;
    unsigned __int128 total = 0;
    do {
        u64 billionths, unit;
        if (!take_number(&text, &billionths) || !(unit = take_time_unit(&text)))
            return false;
        total += (unsigned __int128)billionths * unit / 1000;
    } while (*text);
    *ns = (u64)total;
    return total <= INT64_MAX / 2;
}

bool parse_percent(const char *text, double *percent)
{
    u64 billionths;
    if (!take_number(&text, &billionths) || (*text && strcmp(text, "%") != 0))
        return false;
    *percent = (double)billionths / NS_PER_SECOND;
    return true;
}
