/* Assertions and a seeded generator for the C tests. A failed check ends the program. */
#pragma once

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                            \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                                \
        }                                                                           \
    } while (0)

#define CHECK_EQ(got, want) check_equal(__FILE__, __LINE__, #got, (got), (want))
#define CHECK_STR(got, want) check_string(__FILE__, __LINE__, #got, (got), (want))

static inline void check_equal(const char *file, int line, const char *what, uint64_t got,
                               uint64_t want)
{
    if (got == want)
        return;
    fprintf(stderr, "%s:%d: %s is %#" PRIx64 ", not %#" PRIx64 "\n", file, line, what, got, want);
    exit(1);
}

static inline void check_string(const char *file, int line, const char *what, const char *got,
                                const char *want)
{
    if (got && strcmp(got, want) == 0)
        return;
    fprintf(stderr, "%s:%d: %s is '%s', not '%s'\n", file, line, what, got ? got : "(null)", want);
    exit(1);
}

/* A number below `bound`. The same seed gives the same sequence everywhere. */
static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*seed >> 24) % bound;
}
