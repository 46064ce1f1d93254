/* The small languages of a PMU's folder in sysfs. These functions read no files. */
#pragma once

#include "record/pmu/event.h"

/* "0-3,8". An empty list is valid. */
bool pmu_parse_cpus(const char *text, cpu_set_t *cpus);

/* Stores `value` in the bits that a format such as "config:0-7,32-35" names. -ERANGE if it does not
 * fit, -EINVAL for a malformed format. */
int pmu_apply_format(const char *format, u64 value, struct perf_event_attr *attr);

/* "umask=0x41", or a bare "edge". The strings point into the list that was cut up. */
struct pmu_term {
    const char *name;
    const char *value; /* NULL if bare */
};

/* Cuts the next term off a comma-separated list, and advances `*list`. False at the end. */
bool pmu_next_term(char **list, struct pmu_term *term);

/* Decimal, or hexadecimal after 0x. */
bool pmu_parse_number(const char *text, u64 *value);

/* "r00c0" or "r0xc0". */
bool pmu_parse_raw(const char *text, u64 *config);

/* Names are equal whatever their letter case, and '-' equals '_'. */
int pmu_fold(char letter);
bool pmu_same_name(const char *a, const char *b);
