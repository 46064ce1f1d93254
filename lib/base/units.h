/* Durations, shares and sizes, as people type and read them. */
#pragma once

#include "base/base.h"

#define MB (1ULL << 20)

/* Seconds, or numbers with units: "1.5", "500ms", "30s", "2m", "1h30m", "1d". As nanoseconds. */
bool parse_duration(const char *text, u64 *ns);
/* "12.5" or "12.5%", and never below zero. */
bool parse_percent(const char *text, double *percent);

static inline double megabytes(u64 bytes)
{
    return (double)bytes / MB;
}
