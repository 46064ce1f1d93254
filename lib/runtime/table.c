#include "runtime/runtime.h"

/* Add new rows at the end: journals hold a row's number. Where one runtime hosts another, the
 * earlier row counts. */
#define RUNTIMES(ROW) \
    ROW(dotnet)       \
    ROW(jvm)          \
    ROW(node)         \
    ROW(python)       \
    ROW(plain)        \
    ROW(go)           \
    ROW(php)          \
    ROW(ruby)         \
    /* the end */

#define DECLARE(name) extern const struct runtime runtime_##name;
#define POINT_AT(name) &runtime_##name,

RUNTIMES(DECLARE)
static const struct runtime *const table[] = {NULL, RUNTIMES(POINT_AT)};

unsigned runtime_count(void)
{
    return COUNT_OF(table) - 1;
}

const struct runtime *runtime_numbered(unsigned number)
{
    return number < COUNT_OF(table) ? table[number] : NULL;
}

unsigned runtime_number(const struct runtime *runtime)
{
    unsigned number = runtime_count();
    while (number && table[number] != runtime)
        number--;
    return number;
}

const struct runtime *runtime_foremost(const struct runtime *one, const struct runtime *other)
{
    if (!one || one == &runtime_plain)
        return other ? other : one;
    if (!other || other == &runtime_plain)
        return one;
    return runtime_number(other) < runtime_number(one) ? other : one;
}
