#include "report/profile/range.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"

#define SECOND ((s64)NS_PER_SECOND)
#define DAY (86400 * SECOND)
/* Sums of such times fit 63 bits. */
#define SECONDS_MAX ((s64)1 << 32)

static bool parse_clock(const char *text, struct range_moment *moment)
{
    struct tm date = {.tm_isdst = -1};
    const char *clock = strptime(text, "%Y-%m-%d", &date);
    const char *rest = strptime(clock ? clock + (*clock == 'T') : text, "%H:%M", &date);
    if (!rest)
        return false;
    bool is_utc = ends_with(rest, "Z");
    char *seconds = xstrndup(rest, strlen(rest) - is_utc);
    u64 ns = 0;
    bool good = !*seconds ||
                (*seconds == ':' && parse_seconds(seconds + 1, &ns) && ns < 60 * NS_PER_SECOND);
    free(seconds);
    s64 whole = !clock   ? (date.tm_hour * 60L + date.tm_min) * 60
                : is_utc ? timegm(&date)
                         : mktime(&date);
    if (!good || whole < 0 || whole > SECONDS_MAX)
        return false;
    moment->kind = clock ? MOMENT_DATED : is_utc ? MOMENT_OF_UTC_DAY : MOMENT_OF_LOCAL_DAY;
    moment->ns = whole * SECOND + (s64)ns;
    return true;
}

static bool parse_moment(const char *text, size_t size, struct range_moment *moment)
{
    char *copy = xstrndup(text, size);
    u64 ns = 0;
    bool good = !size || (parse_duration(copy, &ns) && ns / NS_PER_SECOND <= SECONDS_MAX);
    *moment = (struct range_moment){size ? MOMENT_AFTER_START : MOMENT_NONE, (s64)ns};
    good = good || parse_clock(copy, moment);
    free(copy);
    return good;
}

static bool is_of_day(const struct range_moment *moment)
{
    return moment->kind == MOMENT_OF_LOCAL_DAY || moment->kind == MOMENT_OF_UTC_DAY;
}

/* A date has dashes of its own, so each is tried. */
bool range_parse(struct range *range, const char *text)
{
    struct range_moment *from = &range->from, *to = &range->to;
    for (const char *dash = text; (dash = strchr(dash, '-')); dash++) {
        if (!parse_moment(text, (size_t)(dash - text), from) ||
            !parse_moment(dash + 1, strlen(dash + 1), to))
            continue;
        if (from->kind == MOMENT_OF_LOCAL_DAY && to->kind == MOMENT_OF_UTC_DAY)
            from->kind = MOMENT_OF_UTC_DAY;
        if (to->kind == MOMENT_AFTER_START && from->kind <= MOMENT_AFTER_START)
            return to->ns > from->ns;
        return from->kind != to->kind || is_of_day(from) || to->ns > from->ns;
    }
    return false;
}

bool range_is_whole(const struct range *range)
{
    return !range->to.kind && range->from.kind <= MOMENT_AFTER_START && !range->from.ns;
}

static void resolve(struct range_moment *moment, s64 wall_start)
{
    struct tm date = {0};
    if (moment->kind == MOMENT_OF_LOCAL_DAY)
        localtime_r(&(time_t){wall_start / SECOND}, &date);
    if (is_of_day(moment)) {
        s64 began = (wall_start + date.tm_gmtoff * SECOND) % DAY;
        moment->ns = (moment->ns - began + DAY + DAY / 2) % DAY - DAY / 2;
    } else if (moment->kind == MOMENT_DATED) {
        moment->ns -= wall_start;
    }
    moment->kind = MIN(moment->kind, MOMENT_AFTER_START);
}

int range_resolve(struct range *range, s64 wall_start, const char *trace, struct error *err)
{
    if (!wall_start && MAX(range->from.kind, range->to.kind) > MOMENT_AFTER_START) {
        fail(err, ENODATA, "'%s' does not say when it was taken", trace);
        error_fix(err, "give --time in seconds after its first sample; 'perf record' keeps the "
                       "time of day only with '-k mono'");
        return -ENODATA;
    }
    resolve(&range->from, wall_start);
    resolve(&range->to, wall_start);
    return 0;
}

bool range_clip(const struct range *range, s64 *start, u64 *length)
{
    s64 end = *start + (s64)*length;
    if (range->to.kind && *start >= range->to.ns)
        return false;
    if (range->from.ns && *start < range->from.ns) {
        if (end <= range->from.ns)
            return false;
        *start = range->from.ns;
    }
    if (range->to.kind)
        end = MIN(end, range->to.ns);
    *length = (u64)(end - *start);
    return end >= *start;
}

struct range_text range_local_time(s64 wall_time)
{
    struct range_text out = {""};
    struct tm date = {0};
    localtime_r(&(time_t){wall_time / SECOND}, &date);
    strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M:%S %Z", &date);
    return out;
}
