#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/msg.h"

static void *checked(void *memory)
{
    if (!memory) {
        msg_error("cannot allocate: out of memory");
        exit(1);
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *old, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        return checked(NULL);
    return checked(realloc(old, total ? total : 1));
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = xmalloc(size);
    return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t most)
{
    return checked(strndup(text, most));
}

char *xformat(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}

void *grow_array(void *array, size_t *capacity, size_t need, size_t element_size)
{
    if (array && need <= *capacity)
        return array;
    size_t larger = MAX(need, *capacity + *capacity / 2 + 8);
    array = xrealloc(array, larger, element_size);
    memset((char *)array + *capacity * element_size, 0, (larger - *capacity) * element_size);
    *capacity = larger;
    return array;
}

u64 ns_of(struct timespec time)
{
    return (u64)time.tv_sec * NS_PER_SECOND + (u64)time.tv_nsec;
}

u64 clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return ns_of(now);
}

u64 monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

u64 wall_clock_at(u64 monotonic)
{
    return clock_ns(CLOCK_REALTIME) - monotonic_ns() + monotonic;
}

u64 monotonic_at(struct timespec wall_clock)
{
    u64 boot = wall_clock_at(0);
    return MAX(ns_of(wall_clock), boot) - boot;
}
