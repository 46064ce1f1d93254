#include "record/pmu/terms.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Reads "N" or "N-M", below `limit`, and the comma after it. */
static bool next_range(const char **text, unsigned long limit, unsigned *first, unsigned *last)
{
    char *end;
    if (!isdigit((u8)(*text)[0]))
        return false;
    unsigned long low = strtoul(*text, &end, 10), high = low;
    if (end[0] == '-' && isdigit((u8)end[1]))
        high = strtoul(end + 1, &end, 10);
    if (low > high || high >= limit || (*end && *end != ','))
        return false;
    *text = *end ? end + 1 : end;
    *first = low;
    *last = high;
    return true;
}

bool pmu_parse_cpus(const char *text, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    while (*text) {
        unsigned first, last;
        if (!next_range(&text, 1 << 16, &first, &last))
            return false;
        for (unsigned cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, cpus);
    }
    return true;
}

static __u64 *config_field(const char **format, struct perf_event_attr *attr)
{
    static const char *const names[] = {"config:", "config1:", "config2:"};
    __u64 *fields[] = {&attr->config, &attr->config1, &attr->config2};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strncmp(*format, names[i], strlen(names[i])) == 0) {
            *format += strlen(names[i]);
            return fields[i];
        }
    }
    return NULL;
}

int pmu_apply_format(const char *format, u64 value, struct perf_event_attr *attr)
{
    __u64 *field = config_field(&format, attr);
    u64 mask = 0, bits = 0;
    if (!field || !*format)
        return -EINVAL;
    while (*format) {
        unsigned first, last;
        if (!next_range(&format, 64, &first, &last))
            return -EINVAL;
        mask |= (~0ULL << first) & (~0ULL >> (63 - last));
    }
    for (unsigned bit = 0; bit < 64; bit++) {
        if (mask >> bit & 1) {
            bits |= (value & 1) << bit;
            value >>= 1;
        }
    }
    if (value)
        return -ERANGE;
    *field = (*field & ~mask) | bits;
    return 0;
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t end = strlen(text); end && isspace((u8)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

bool pmu_next_term(char **list, struct pmu_term *term)
{
    if (!*list || !**list)
        return false;
    char *value = strsep(list, ",");
    term->name = trim(strsep(&value, "="));
    term->value = value ? trim(value) : NULL;
    return true;
}

bool pmu_parse_number(const char *text, u64 *value)
{
    char *end;
    if (!isdigit((u8)text[0]))
        return false;
    errno = 0;
    *value = strtoull(text, &end, text[0] == '0' && tolower((u8)text[1]) == 'x' ? 16 : 10);
    return !errno && !*end;
}

bool pmu_parse_raw(const char *text, u64 *config)
{
    if (pmu_fold(text[0]) != 'r')
        return false;
    const char *digits = text + (strncasecmp(text, "r0x", 3) == 0 ? 3 : 1);
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    *config = strtoull(digits, NULL, 16);
    return count && count <= 16 && !digits[count];
}

int pmu_fold(char letter)
{
    return letter == '_' ? '-' : tolower((u8)letter);
}

bool pmu_same_name(const char *a, const char *b)
{
    while (*a && pmu_fold(*a) == pmu_fold(*b)) {
        a++;
        b++;
    }
    return !*a && !*b;
}
