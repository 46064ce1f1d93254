#include "report/verdict/memory.h"

#include <stdlib.h>

#include "report/profile/value.h"

#define GROWTH_WORTH_EXPLAINING (8 << 20)

/* NAN if it was not measured. */
static double bytes_of(const struct verdict *verdict, const char *key)
{
    const char *noted = verdict_fact(verdict, key);
    return noted ? (double)strtoll(noted, NULL, 10) : NAN;
}

static struct value_text size_text(double bytes)
{
    return value_text(fabs(bytes), UNIT_BYTES);
}

bool verdict_is_of_memory(const struct verdict *verdict)
{
    return verdict_fact(verdict, "memory-resident") != NULL;
}

static void check_explained(struct verdict *verdict, const char *event, double explained,
                            const char *why, const char *fix)
{
    double resident = bytes_of(verdict, "memory-resident");
    if (!(resident >= GROWTH_WORTH_EXPLAINING && explained < resident / 2))
        return;
    char *cause = xformat("the resident set grew by %s, and '%s' explains only %s: %s",
                          size_text(resident).text, event, size_text(explained).text, why);
    verdict_add_problem(verdict, "memory-unexplained", cause, fix);
    free(cause);
}

void verdict_check_memory(struct verdict *verdict)
{
    if (verdict_is_of_memory(verdict) && !verdict->samples && !verdict->lost)
        verdict_add_problem(verdict, "no-samples",
                            "there are no samples: the target was not seen to allocate, or to "
                            "touch a new page",
                            "record for longer, while its memory grows");
    check_explained(verdict, "held", bytes_of(verdict, "memory-held"),
                    "the rest may be a runtime's own heap, files, stacks, older blocks that were "
                    "first touched now, or freed memory that the allocator keeps",
                    "view with --event grown, which shows who touched the new pages");
    check_explained(verdict, "grown", bytes_of(verdict, "memory-grown"),
                    "one fault may bring in many pages of a file, and MAP_POPULATE, mlock and "
                    "khugepaged bring pages in with none",
                    "compare /proc/PID/smaps before and after");
}

void verdict_add_memory(const struct verdict *verdict, const char *label, struct buf *out)
{
    static const char *const keys[] = {"memory-held", "memory-allocated", "memory-grown"};
    double resident = bytes_of(verdict, "memory-resident");
    if (isnan(resident))
        return;
    buf_puts(out, label);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (verdict_fact(verdict, keys[i]))
            buf_printf(out, "%s %s, ", strchr(keys[i], '-') + 1,
                       size_text(bytes_of(verdict, keys[i])).text);
    buf_printf(out, "while the resident set %s by %s\n", resident < 0 ? "shrank" : "grew",
               size_text(resident).text);
}

static json_t *json_bytes(const struct verdict *verdict, const char *key)
{
    const char *noted = verdict_fact(verdict, key);
    return noted ? json_integer(strtoll(noted, NULL, 10)) : json_null();
}

json_t *verdict_memory_json(const struct verdict *verdict)
{
    if (!verdict_is_of_memory(verdict))
        return json_null();
    return json_pack("{s:o, s:o, s:o, s:o}", "held_bytes", json_bytes(verdict, "memory-held"),
                     "allocated_bytes", json_bytes(verdict, "memory-allocated"), "grown_bytes",
                     json_bytes(verdict, "memory-grown"), "resident_growth_bytes",
                     json_bytes(verdict, "memory-resident"));
}
