/* What a profile's figures count. */
#pragma once

#include <math.h>

#include "base/base.h"

enum value_unit {
    UNIT_SAMPLES,
    UNIT_EVENTS,
    UNIT_NANOSECONDS,
    UNIT_MICROSECONDS,
    UNIT_BYTES,
};

struct value_type {
    const char *name; /* "samples", "wall", "cpu", or an event's */
    enum value_unit unit;
};

/* "samples", "microseconds". */
const char *unit_name(enum value_unit unit);
/* For the head of a column: "samples", "us". */
const char *unit_title(enum value_unit unit);
/* Whether it is a bare number, and not a time or a size. */
bool unit_is_count(enum value_unit unit);

struct value_text {
    char text[32];
};

/* With its unit and no space, so that it stays one field: "1.25s", "3.0MiB". A count is bare. */
struct value_text value_text(double value, enum value_unit unit);

/* Rounds one of a series of weights. `carry` starts at 0, and keeps every running total within a
 * half of the exact one, however small the weights are. */
static inline u64 round_carrying(double weight, double *carry)
{
    double whole = fmin(fmax(floor(weight + *carry + 0.5), 0), 0x1p63);
    *carry += weight - whole;
    return (u64)whole;
}

static inline u64 rounded(double weight)
{
    return round_carrying(weight, &(double){0});
}
