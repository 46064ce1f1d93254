/* Which builtin an address is in, and its name as V8's log has it. */
#include <stdio.h>

#include "base/text.h"
#include "runtime/node/read/v8.h"

/* V8 may map them a second time, beside the code that it compiles. */
static u64 start_of_copy(struct reading *reading, const struct process *process, u64 pc)
{
    const struct v8_layout *layout = v8_layout(reading);
    const struct interval *range = ivmap_find(&process->mappings, pc);
    if (!range || range->end - range->start < layout->builtin_size)
        return 0;
    bool *is_copy = reading_recall(reading, v8_key(KEY_BUILTIN_COPY, range->start));
    if (!is_copy) {
        u8 head[sizeof layout->builtin_head];
        is_copy =
            reading_remember(reading, v8_key(KEY_BUILTIN_COPY, range->start), sizeof *is_copy);
        *is_copy = memory_copy(&reading->memory, range->start, head, sizeof head) &&
                   memcmp(head, layout->builtin_head, sizeof head) == 0;
    }
    return *is_copy ? range->start : 0;
}

const struct builtin *v8_builtin_at(struct reading *reading, const struct process *process, u64 pc)
{
    const struct v8_layout *layout = v8_layout(reading);
    u64 start = reading->exports.base + layout->builtin_code;
    if (pc - start >= layout->builtin_size)
        start = start_of_copy(reading, process, pc);
    if (!start || pc - start >= layout->builtin_size)
        return NULL;
    u16 *recent = &v8_of(reading)->recent_builtins[(pc ^ pc >> 8) % RECENT_BUILTINS];
    const struct builtin *guess = &layout->builtins[*recent];
    if (*recent + 1U < layout->builtin_count && guess->offset <= pc - start &&
        pc - start < guess[1].offset)
        return guess;
    size_t low = 0;
    for (size_t high = layout->builtin_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(layout->builtins[middle].offset <= pc - start ? &low : &high) = middle;
    }
    *recent = (u16)low;
    return &layout->builtins[low];
}

/* "AddWideHandler" is logged as "Add.Wide". */
static void spell_handler(char *name, char *out, size_t capacity)
{
    static const char *const scales[] = {"ExtraWide", "Wide"};
    const char *scale = "";
    if (ends_with(name, "Handler"))
        name[strlen(name) - strlen("Handler")] = 0;
    for (size_t i = 0; i < COUNT_OF(scales) && !starts_with(name, "DebugBreak"); i++) {
        if (!ends_with(name, scales[i]))
            continue;
        if (strcmp(name, scales[i]) != 0) {
            scale = scales[i];
            name[strlen(name) - strlen(scale)] = 0;
        }
        break;
    }
    snprintf(out, capacity, "BytecodeHandler:%s%s%s", strcmp(name, "ShortStar") ? name : "Star0",
             *scale ? "." : "", scale);
}

u64 v8_builtin_function(struct reading *reading, const struct builtin *builtin)
{
    u64 *function = reading_recall(reading, v8_key(KEY_BUILTIN, builtin->id));
    if (function)
        return *function;
    u64 row = reading->exports.base + v8_layout(reading)->builtin_names +
              builtin->id * sizeof(struct builtin_row);
    char name[BUILTIN_NAME_SIZE], logged[2 * BUILTIN_NAME_SIZE];
    if (!memory_string(&reading->memory, memory_u64(&reading->memory, row), name, sizeof name))
        return 0;
    if (builtin->is_handler)
        spell_handler(name, logged, sizeof logged);
    else
        snprintf(logged, sizeof logged, "Builtin:%s", name);
    function = reading_remember(reading, v8_key(KEY_BUILTIN, builtin->id), sizeof *function);
    return *function = reading_function(reading, logged);
}
