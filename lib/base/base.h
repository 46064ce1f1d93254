/* Integer names, small macros and allocation, for every other file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* a - b, or 0 where b is the larger. */
static inline u64 saturating_less(u64 a, u64 b)
{
    return a > b ? a - b : 0;
}

/* Its fraction of 2^64. The top bits of a product with it are a hash. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

/* These end the program when memory runs out: the one place where a module exits. Check a size
 * that came from outside against a limit first. The caller frees the result. */
#define NEVER_NULL __attribute__((returns_nonnull))
NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xrealloc(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *data, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t most);
NEVER_NULL char *xformat(const char *format, ...) PRINTF(1, 2);

/* Makes room for `need` elements in an array with a size_t capacity. New elements are zero. */
#define GROW(array, capacity, need) \
    ((array) = grow_array((array), &(capacity), (need), sizeof *(array)))
NEVER_NULL void *grow_array(void *array, size_t *capacity, size_t need, size_t element_size);

/* CLOCK_MONOTONIC, which is also the clock of the streams that we record. */
u64 monotonic_ns(void);
u64 clock_ns(clockid_t clock);
u64 ns_of(struct timespec time);
/* What CLOCK_REALTIME showed at that time, if it has not been set since. */
u64 wall_clock_at(u64 monotonic);
/* The reverse, for a file's time; 0 for one from before the boot. */
u64 monotonic_at(struct timespec wall_clock);
