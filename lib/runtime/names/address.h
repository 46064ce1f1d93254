/* Made-up addresses, for frames that have no machine address of their own. A function's range
 * follows from its name. In the wide kind of range, the place of an address tells a source line. */
#pragma once

#include "base/base.h"

enum {
    MADE_UP_PLAIN = 1, /* in an address's top four bits */
    MADE_UP_WITH_LINES = 2,
    MADE_UP_SIZE = 16,
    MADE_UP_LINES = 1 << 16,
};

static inline bool address_has_lines(u64 address)
{
    return address >> 60 == MADE_UP_WITH_LINES;
}

static inline bool address_is_made_up(u64 address)
{
    return address >> 60 == MADE_UP_PLAIN || address_has_lines(address);
}

/* Of the range that holds it. */
static inline u64 made_up_size(u64 address)
{
    return address_has_lines(address) ? MADE_UP_LINES : MADE_UP_SIZE;
}

/* For a function with lines. 0 is no line, and so is one that does not fit. A caller's address is
 * looked up one byte earlier, so the range's first is never given. */
static inline u64 made_up_at_line(u64 function, s64 line)
{
    return function - function % MADE_UP_LINES + 1 +
           (line > 0 && line < MADE_UP_LINES - 1 ? (u64)line : 0);
}

static inline u32 made_up_line(u64 address)
{
    return address_has_lines(address) ? (u32)MAX(address % MADE_UP_LINES, 1) - 1 : 0;
}
